#pragma once

#include <concepts>
#include <millrace/nn/losses/criterion_core.hpp>
#include <millrace/nn/trace.hpp>
#include <span>

namespace millrace {
namespace detail {

template <class Net, class Loss>
constexpr bool ends_in_layer_that_loss_includes() {
  using Layers = decltype(layers_of<Net>());
  if constexpr (Layers::size > 0) {
    return std::same_as<typename Layers::template At<Layers::size - 1>, IncludedLayer<Loss>>;
  }
  return false;
}

}  // namespace detail

/// A loss bound to a model's backend and precision. It checks the targets, and holds the loss's gradient. Its `total()`
/// gives the loss of the last batch.
template <class Model, class Loss>
class Criterion : public detail::CriterionCore<typename Model::Scalar, typename Model::BackendType> {
  static_assert(
      !detail::ends_in_layer_that_loss_includes<typename Model::NetType, Loss>(),
      "millrace: this loss applies the Softmax or Sigmoid itself; remove that layer from the end of the network");
  using T = typename Model::Scalar;
  using B = typename Model::BackendType;

 public:
  /// `Label`, or the model's scalar type.
  using Target = typename detail::BoundLoss<Loss, T, B>::Target;

  Criterion(const Model& model, const Loss& loss)
      : detail::CriterionCore<T, B>(model.backend(), detail::make_loss_kernel<T, B>(loss, model.backend()),
                                    rules_of(loss)) {}

  /// Compares a batch of outputs with its targets, and gives the gradient of the mean loss.
  template <class Stored>
  DeviceView<T> operator()(const DeviceView<T>& output, const Tensor<Stored>& targets) {
    return this->compare(output, erased(targets));
  }

  /// This overload takes targets that went through `checked`, and are in the backend's memory already.
  DeviceView<T> operator()(const DeviceView<T>& output, const DeviceView<Target>& targets) {
    return this->compare(output, erased(targets));
  }

  /// Checks the targets for outputs of the shape `output`, and converts them to the loss's type. The result is valid
  /// until the next call.
  template <class Stored>
  std::span<const Target> checked(const Shape& output, const Tensor<Stored>& stored) {
    this->convert(output, erased(stored));
    return targets();
  }

  /// The last batch's targets as the loss saw them: an ignored label is negative.
  std::span<const Target> targets() const {
    const detail::AnyView& view = this->host_targets();
    return {static_cast<const Target*>(view.data), detail::to_size(view.shape.elements())};
  }

  /// Internal. Fails to compile unless the loss can take targets of the type `Stored`.
  template <class Stored>
  static void require_targets() {
    static_assert(!takes_labels || std::integral<Stored>,
                  "millrace: this loss needs integer class labels, but the datastore's targets are real numbers; make "
                  "them integers, or use a loss such as MSE");
  }

  /// Internal. These two overloads erase the type of the targets, and accept only types that the loss can take.
  template <class Stored>
  static detail::AnyView erased(const Tensor<Stored>& targets) {
    require_targets<Stored>();
    return detail::view_of(targets);
  }
  static detail::AnyView erased(const DeviceView<Target>& targets) { return detail::view_of(targets); }

 private:
  static constexpr bool takes_labels = std::same_as<Target, Label>;

  static detail::TargetRules rules_of([[maybe_unused]] const Loss& loss) {
    detail::TargetRules rules{&detail::element_info<Target>, takes_labels};
    if constexpr (takes_labels && requires { loss.ignore_label; }) rules.ignore_label = loss.ignore_label;
    if constexpr (requires { Loss::lowest_target; }) {
      rules.has_range = true;
      rules.lowest = Loss::lowest_target;
      rules.highest = Loss::highest_target;
    }
    return rules;
  }
};

}  // namespace millrace
