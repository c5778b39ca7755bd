#pragma once

#include <chrono>
#include <millrace/nn/layer.hpp>
#include <thread>

namespace test {

/// A layer that makes a backend slow: it takes `delay` for each sample on a card, and on the CPU that times the
/// threads.
template <int Milliseconds>
struct Sluggish {
  static constexpr std::chrono::milliseconds delay{Milliseconds};

  static std::string name() { return "Sluggish"; }

  template <class T, millrace::Backend B>
  struct Bound {
    explicit Bound(millrace::LayerSetup& setup) : size(setup.input.elements()) {}

    void forward(const millrace::ForwardPass<T, B>& pass) const {
      std::this_thread::sleep_for(delay * pass.batch * std::max(pass.backend.info().threads, 1));
      millrace::detail::copy(pass.backend, pass.input, pass.output, pass.batch * size);
    }

    void backward(const millrace::BackwardPass<T, B>& pass) const {
      millrace::detail::copy(pass.backend, pass.output_gradient, pass.input_gradient, pass.batch * size);
    }

    millrace::Index size;
  };
};

}  // namespace test
