#pragma once

#include <memory>
#include <millrace/data/views/adaptor.hpp>
#include <utility>
#include <vector>

namespace millrace {

namespace detail {

std::shared_ptr<const std::vector<double>> share_weights(std::vector<double> weights);

/// A datastore with a weight for each sample: see `weighted`.
template <Indexed D>
class Weighted : public Wrapper<D> {
 public:
  Weighted(Held<D> source, std::shared_ptr<const std::vector<double>> weights)
      : Wrapper<D>(std::move(source)), weights_(std::move(weights)) {
    if (weights_->size() != this->size())
      fail<DataError>("there are ", weights_->size(), " weights for ", this->size(), " samples");
  }

  auto read(std::size_t index, const ReadContext& context = {}) const {
    return read_item(this->source(), index, context);
  }

  void read_into(std::size_t index, auto* input, auto* target) const
    requires requires(const D data) { data.read_into(index, input, target); }
  {
    this->source().read_into(index, input, target);
  }

  double weight(std::size_t index) const { return weights_->at(index); }

 private:
  std::shared_ptr<const std::vector<double>> weights_;
};

}  // namespace detail

/// Gives each sample a weight in the squared error that a solver such as `LevenbergMarquardt` minimises.
/// `evaluate` does not use the weights.
inline auto weighted(std::vector<double> weights) {
  return Adaptor{[shared = detail::share_weights(std::move(weights))]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (detail::require_indexed<D>())
      return detail::Weighted<D>(detail::hold(std::forward<Data>(data)), shared);
  }};
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/views/weighted.ipp>
#endif
