#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <millrace/core/description.hpp>
#include <millrace/nn/losses/criterion_core.hpp>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

// A loss for each of a network's outputs.
namespace millrace {
namespace detail {

/// What `losses` gives.
template <class... Losses>
struct LossList {
  static constexpr std::size_t compared_outputs = (0 + ... + outputs_of<Losses>);

  std::tuple<Losses...> each;

  std::string description() const {
    std::vector<std::string> all;
    for_each_part(each, [&](const auto& loss) { all.push_back(description_of(loss)); });
    return text("losses(", joined(all), ')');
  }
};

/// The losses' totals, and what the list works out from them. All is in the backend's memory.
struct ListTotals {
  Index count;
  const LossTotal* parts[most_parts];  // NOLINT(*-avoid-c-arrays): std::array is not device code
  double samples;
  double* whole_weights;  // each loss's weight over the whole batch, and then the whole batch's samples
  LossTotal* results;     // each gradient's divisor, and then the list's total
};

struct CopyWeights : ListTotals {
  MILLRACE_PORTABLE void operator()(Index k) const {
    whole_weights[k] = k < count && samples > 0 ? parts[k]->weight : samples;
  }
};

/// The list's total has the number of samples as its weight, so each loss's sum is brought to that scale.
struct AddMeans : ListTotals {
  bool of_sum;

  MILLRACE_PORTABLE void operator()(Index /*only*/) const {
    const double whole = of_sum ? whole_weights[count] : samples;
    double sum = 0;
    for (Index k = 0; k < count; ++k) {
      const double weight = of_sum ? whole_weights[k] : parts[k]->weight;
      results[k] = {parts[k]->sum, of_sum ? weight / whole : weight};
      sum += parts[k]->sum * (weight == 0 ? 0 : whole / weight);
    }
    results[count] = {sum, samples};
  }
};

/// The sum of the losses' means. Each loss has its own divisor, such as the sum of its class weights. So a batch that
/// goes through in parts is previewed, to find those divisors before the first backward pass.
template <class T, Backend B>
class CriterionList : public AnyCriterion<T, B> {
 public:
  CriterionList(const B& backend, std::vector<CriterionCore<T, B>> parts)
      : backend_(backend), parts_(std::move(parts)), zeros_(backend), whole_weights_(backend), results_(backend) {
    for (CriterionCore<T, B>& each : parts_) each.use_sum();
    whole_weights_.reserve(to_index(size()) + 1);
    results_.assign(std::vector<LossTotal>(size() + 1));
  }

  /// The sum of the losses' means over the last batch, weighted by its number of samples. It waits for the backend.
  LossTotal total() const {
    LossTotal host;
    backend_.download(&host, total_on_device(), sizeof host);
    return host;
  }

  // The rest is internal.
  std::size_t size() const final { return parts_.size(); }
  CriterionCore<T, B>& part(std::size_t position) final { return parts_[position]; }
  const LossTotal* total_on_device() const final { return results_.data() + size(); }
  void use_sum() final { of_sum_ = true; }

  DeviceViews<T> compare_all(const DeviceViews<T>& outputs, const AnyViews& targets) final {
    const DeviceViews<T> gradients = compare_each(outputs, targets);
    backend_.for_each_index(1, AddMeans{totals(outputs[0].shape[0]), of_sum_});
    for (std::size_t k = 0; k < size(); ++k) parts_[k].divide_gradient(results_.data() + k);
    return gradients;
  }

  /// A loss's weight depends on the targets alone, so outputs of 0 serve to measure it.
  void preview(const DeviceViews<T>& outputs, const AnyViews& targets, Peers* peers) final {
    const Index samples = targets.size() > 0 ? targets[0].shape[0] : 0;
    if (samples > 0) {
      Index largest = 0;
      for (const DeviceView<T>& output : outputs) largest = std::max(largest, output.shape.elements());
      fill(backend_, zeros_.reserve(largest), largest, T{});
      DeviceViews<T> blank = outputs;
      for (DeviceView<T>& output : blank) output.data = zeros_.data();
      compare_each(blank, targets);
    }
    backend_.for_each_index(to_index(size()) + 1, CopyWeights{totals(samples)});
    if (peers != nullptr) peers->all_reduce(whole_weights_.data(), to_index(size()) + 1);
  }

 private:
  DeviceViews<T> compare_each(const DeviceViews<T>& outputs, const AnyViews& targets) {
    DeviceViews<T> gradients;
    for (std::size_t k = 0; k < size(); ++k) {
      naming_target(k, size(), [&] {
        for (const DeviceView<T>& gradient : parts_[k].compare(&outputs[gradients.size()], targets[k]))
          gradients.push_back(gradient);
      });
    }
    return gradients;
  }

  ListTotals totals(Index samples) const {
    ListTotals all{to_index(size()), {}, static_cast<double>(samples), whole_weights_.data(), results_.data()};
    for (std::size_t k = 0; k < size(); ++k) all.parts[k] = parts_[k].total_on_device();
    return all;
  }

  B backend_;
  std::vector<CriterionCore<T, B>> parts_;
  Buffer<T, B> zeros_;
  Buffer<double, B> whole_weights_;
  Buffer<LossTotal, B> results_;
  bool of_sum_ = false;
};

}  // namespace detail

/// A loss for each of a network's outputs, in order, each with its own part of a sample's target. The whole loss is the
/// sum of their means, so weight one with a factor: `losses(CrossEntropy{}, 0.1 * Huber{})`.
template <class First, class... Rest>
auto losses(First first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return first;
  } else {
    return detail::LossList<First, Rest...>{{std::move(first), std::move(rest)...}};
  }
}

}  // namespace millrace
