#pragma once

#include <cstddef>
#include <memory>
#include <millrace/data/views/adaptor.hpp>
#include <mutex>
#include <utility>

namespace millrace {

namespace detail {

/// A datastore that one thread reads at a time: see `serial`.
template <Indexed D>
class Serial : public Wrapper<D> {
 public:
  using Wrapper<D>::Wrapper;

  template <class... Context>
    requires requires(const D data, Context... context) { data.read(0, context...); }
  auto read(std::size_t index, const Context&... context) const {
    const std::lock_guard turn(*mutex_);
    return this->source().read(index, context...);
  }

  Index label(std::size_t index) const
    requires requires(const D data) { data.label(index); }
  {
    const std::lock_guard turn(*mutex_);
    return sample_label(this->source(), index);
  }

 private:
  std::shared_ptr<std::mutex> mutex_ = std::make_shared<std::mutex>();
};

}  // namespace detail

/// For a datastore whose `read` is not thread-safe, such as one with a shared file position. The datastore is
/// still read in the background, and the steps after this one still run in parallel.
inline auto serial() {
  return Adaptor{[]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (detail::require_indexed<D>()) return detail::Serial<D>(detail::hold(std::forward<Data>(data)));
  }};
}

}  // namespace millrace
