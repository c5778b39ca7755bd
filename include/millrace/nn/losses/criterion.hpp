#pragma once

#include <array>
#include <concepts>
#include <millrace/nn/layers/activations.hpp>
#include <millrace/nn/losses/loss_list.hpp>
#include <millrace/nn/static_check.hpp>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace millrace {

/// Internal. It exists to be read in the compiler's error message, where `Gets` has the shape of each output.
template <class Loss, class... Outputs>
struct LossDoesNotFit {
  static_assert(detail::never<Loss, Outputs...>,
                "millrace: the loss named here is for another number of outputs than the network has; give a loss for "
                "each output, as in losses(CrossEntropy{}, MSE{}). Contrastive takes two outputs, and Triplet three");
};

namespace detail {

template <class Model, std::size_t Output, Index... Axes>
auto output_extents(std::integer_sequence<Index, Axes...> axes) -> Gets<Model::traced_outputs[Output].shape[Axes]...>;

template <class Model, class Loss, std::size_t... Outputs>
constexpr bool check_output_count(std::index_sequence<Outputs...> /*outputs*/) {
  if constexpr (outputs_of<Loss> != sizeof...(Outputs)) {
    return std::is_empty_v<LossDoesNotFit<
        Loss, decltype(output_extents<Model, Outputs>(
                  std::make_integer_sequence<Index, Model::traced_outputs[Outputs].shape.rank()>{}))...>>;
  } else {
    return true;
  }
}

template <class Loss, class T, Backend B>
inline constexpr bool takes_labels = std::same_as<typename BoundLoss<Loss, T, B>::Target, Label>;

template <class Loss, class T, Backend B, class Stored>
void require_target() {
  static_assert(!takes_labels<Loss, T, B> || std::integral<Stored>,
                "millrace: this loss needs integer class labels, but the datastore's targets are real numbers; make "
                "them integers, or use a loss such as MSE");
}

template <std::size_t Losses, class Stored>
constexpr bool require_target_count() {
  static_assert(
      part_count<Stored> == Losses,
      "millrace: a sample needs one target for each loss; for several, make its target a std::tuple, as zip does");
  return part_count<Stored> == Losses;
}

template <class Loss>
void add_sigmoid_outputs(const Loss& /*loss*/, std::size_t& output, std::vector<std::size_t>& list) {
  if (std::same_as<IncludedLayer<Loss>, Sigmoid>) list.push_back(output);
  output += outputs_of<Loss>;
}

template <class... Losses>
void add_sigmoid_outputs(const LossList<Losses...>& losses, std::size_t& output, std::vector<std::size_t>& list) {
  for_each_part(losses.each, [&](const auto& loss) { add_sigmoid_outputs(loss, output, list); });
}

/// Records in a model which of its outputs the loss that trains it puts through a sigmoid.
template <class Model, class Loss>
void remember_loss(Model& model, const Loss& loss) {
  std::vector<std::size_t> list;
  std::size_t output = 0;
  add_sigmoid_outputs(loss, output, list);
  model.set_sigmoid_outputs(std::move(list));
}

/// Binds the loss that reads a model's outputs from number `Output` on.
template <std::size_t Output, class Model, class Loss, class T = typename Model::Scalar,
          class B = typename Model::BackendType>
CriterionCore<T, B> bind_loss(const Model& model, const Loss& loss) {
  if constexpr (Output < Model::output_count && !std::is_void_v<IncludedLayer<Loss>>) {
    static_assert(
        !std::same_as<typename Model::template LastLayer<Output>, IncludedLayer<Loss>>,
        "millrace: this loss applies the Softmax or Sigmoid itself; remove that layer from the end of the network");
  }
  TargetRules rules{&element_info<typename BoundLoss<Loss, T, B>::Target>, takes_labels<Loss, T, B>};
  if constexpr (takes_labels<Loss, T, B> && requires { loss.ignore_label; }) rules.ignore_label = loss.ignore_label;
  if constexpr (requires { Loss::lowest_target; }) {
    rules.has_range = true;
    rules.lowest = Loss::lowest_target;
    rules.highest = Loss::highest_target;
  }
  rules.applies_sigmoid = !rules.takes_labels && std::same_as<IncludedLayer<Loss>, Sigmoid>;
  rules.outputs = outputs_of<Loss>;
  rules.takes_lengths = leaves_out_padding<Loss, T, B>();
  return {model.backend(), make_loss_kernel<T, B>(loss, model.backend()), rules};
}

/// `compare_all`, for outputs in the form that `Model::forward` gives them.
template <class T, class B, std::size_t Count>
std::array<DeviceView<T>, Count> compare_array(AnyCriterion<T, B>& criterion,
                                               const std::array<DeviceView<T>, Count>& outputs,
                                               const AnyViews& targets) {
  DeviceViews<T> views;
  for (const DeviceView<T>& output : outputs) views.push_back(output);
  views = criterion.compare_all(views, targets);
  return one_or_array<Count>([&](std::size_t k) { return views[k]; });
}

}  // namespace detail

/// A loss bound to a model's backend and precision. It checks the targets, and holds the loss's gradient. Its `total()`
/// gives the loss of the last batch.
template <class Model, class Loss>
class Criterion : public detail::CriterionCore<typename Model::Scalar, typename Model::BackendType> {
  static_assert(detail::check_output_count<Model, Loss>(std::make_index_sequence<Model::output_count>{}));

  using T = typename Model::Scalar;
  using B = typename Model::BackendType;

 public:
  /// `Label`, or the model's scalar type.
  using Target = typename detail::BoundLoss<Loss, T, B>::Target;

  /// Binds a copy of the loss, and throws if one of its options is out of range.
  Criterion(const Model& model, const Loss& loss) : detail::CriterionCore<T, B>(detail::bind_loss<0>(model, loss)) {}

  /// Compares a batch of outputs with its targets, and gives the gradient of the mean loss.
  template <class Stored>
  DeviceView<T> operator()(const DeviceView<T>& output, const Tensor<Stored>& targets)
    requires(Model::output_count == 1)
  {
    return this->compare(&output, erased(targets)[0])[0];
  }

  /// This overload takes targets that went through `checked`, and are in the backend's memory already.
  DeviceView<T> operator()(const DeviceView<T>& output, const DeviceView<Target>& targets)
    requires(Model::output_count == 1)
  {
    return this->compare(&output, erased(targets)[0])[0];
  }

  /// This overload is for a loss that compares several outputs, such as `Contrastive`.
  template <std::size_t Count, class Targets>
    requires(Count == Model::output_count)
  std::array<DeviceView<T>, Count> operator()(const std::array<DeviceView<T>, Count>& outputs, const Targets& targets) {
    return detail::compare_array(*this, outputs, erased(targets));
  }

  /// Checks the targets for outputs of the shape `output`, and converts them to the loss's type. The result is valid
  /// until the next call.
  template <class Stored>
  std::span<const Target> checked(const Shape& output, const Tensor<Stored>& stored) {
    if (!stored.lengths().empty()) detail::refuse_padded_device_targets();
    this->convert(output, erased(stored)[0]);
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
    if constexpr (detail::require_target_count<1, Stored>())
      detail::require_target<Loss, T, B, detail::FirstPart<Stored>>();
  }

  /// Internal. Both overloads erase the type of the targets, and accept only types that the loss can take.
  template <class Stored>
  static detail::AnyViews erased(const Tensor<Stored>& targets) {
    require_targets<Stored>();
    return detail::view_of(targets);
  }

  /// Internal.
  static detail::AnyViews erased(const DeviceView<Target>& targets) { return detail::view_of(targets); }
};

/// The same for `losses(...)`. It takes an array of outputs, and a `std::tuple` with a tensor for each loss.
template <class Model, class... Losses>
class Criterion<Model, detail::LossList<Losses...>>
    : public detail::CriterionList<typename Model::Scalar, typename Model::BackendType> {
  using List = detail::LossList<Losses...>;
  using T = typename Model::Scalar;
  using B = typename Model::BackendType;

  static_assert(detail::check_output_count<Model, List>(std::make_index_sequence<Model::output_count>{}));

 public:
  /// Binds a copy of the loss, and throws if one of its options is out of range.
  Criterion(const Model& model, const List& list)
      : detail::CriterionList<T, B>(model.backend(), bind_each(model, list, std::index_sequence_for<Losses...>{})) {}

  template <std::size_t Count, class... Parts>
    requires(Count == Model::output_count)
  std::array<DeviceView<T>, Count> operator()(const std::array<DeviceView<T>, Count>& outputs,
                                              const std::tuple<Parts...>& targets) {
    return detail::compare_array(*this, outputs, erased(targets));
  }

  /// Internal. `Stored` is a tuple of element types.
  template <class Stored>
  static void require_targets() {
    if constexpr (detail::require_target_count<sizeof...(Losses), Stored>()) require_each(std::type_identity<Stored>{});
  }

  /// Internal.
  template <class Targets>
  static detail::AnyViews erased(const Targets& targets) {
    require_targets<detail::StoredElements<Targets>>();
    return detail::batch_views(targets);
  }

 private:
  template <class... Stored>
  static void require_each(std::type_identity<std::tuple<Stored...>> /*types*/) {
    (detail::require_target<Losses, T, B, Stored>(), ...);
  }

  static constexpr std::size_t outputs_before(std::size_t loss) {
    constexpr std::array counts{detail::outputs_of<Losses>...};
    std::size_t first = 0;
    for (std::size_t k = 0; k < loss; ++k) first += counts[k];
    return first;
  }

  template <std::size_t... K>
  static std::vector<detail::CriterionCore<T, B>> bind_each(const Model& model, const List& list,
                                                            std::index_sequence<K...> /*losses*/) {
    std::vector<detail::CriterionCore<T, B>> parts;
    (parts.push_back(detail::bind_loss<outputs_before(K)>(model, std::get<K>(list.each))), ...);
    return parts;
  }
};

}  // namespace millrace
