#pragma once

#include <array>
#include <cstddef>
#include <millrace/model/model_core.hpp>
#include <millrace/model/prediction_lock.hpp>
#include <tuple>
#include <utility>

namespace millrace {

/// A network bound to the shape of its input and to a backend, with its parameters.
///
/// It is built, and its weights drawn, as soon as its shapes are known: at construction, or else at
/// the first input or `load`. Threads may share it to predict, evaluate and inspect, and those calls then run one at a
/// time. Training, loading and calling `forward` need the model for themselves. To predict in parallel, see
/// `ModelSnapshot`. A model can be moved, but not copied.
///
/// It inherits `summary`, `layers`, `options` and the like from `detail::AnyModel`, and `backend` and `parameters` from
/// `detail::ModelCore`, because those need none of the network's types.
template <class In, class Net, Backend B, class... Tags>
class Model : public detail::ModelCore<typename detail::PrecisionOf<Tags...>::Scalar, B> {
  static_assert(detail::check_fit<In, Net>());

 public:
  /// The type of the parameters and outputs: `double` with the tag `Fp64`, and otherwise `float`.
  using Scalar = typename detail::PrecisionOf<Tags...>::Scalar;

  /// These two are the model's template arguments `B` and `Net`, for generic code.
  using BackendType = B;
  using NetType = Net;

  /// These two count the tensors that the network takes and gives for a sample.
  static constexpr std::size_t input_count = detail::declared_shapes<In>.size();
  static constexpr std::size_t output_count = detail::static_trace<In, Net>.values.size();

  /// What a pass gives: a `DeviceView` for one output, and a `std::array` of them for several.
  using Outputs =
      std::conditional_t<output_count == 1, DeviceView<Scalar>, std::array<DeviceView<Scalar>, output_count>>;

  /// What `backward` gives: a `DeviceView` for one input, and a `std::array` of them for several.
  using InputGradients =
      std::conditional_t<input_count == 1, DeviceView<Scalar>, std::array<DeviceView<Scalar>, input_count>>;

  /// Internal.
  static constexpr const detail::TracedValues& traced_outputs = detail::static_trace<In, Net>.values;

  /// Internal.
  template <std::size_t Output>
  using LastLayer = detail::LastLayer<In, Net, Output>;

  /// The same model on another backend.
  template <Backend Other>
  using On = Model<In, Net, Other, Tags...>;
  /// Internal.
  template <Backend Other>
  using InDoubleOn = Model<In, Net, Other, Fp64>;

  Model() : Model(ModelOptions{}) {}

  /// Builds the model at once if its type and the options give all its shapes. It keeps a handle to the backend.
  explicit Model(ModelOptions options, const B& backend = B())
      : detail::ModelCore<Scalar, B>(detail::definition_of<In, Net, Scalar, B>(), std::move(options),
                                     detail::PrecisionOf<Tags...>::applied_to(backend)) {}

  /// Runs a batch, whose first axis counts its samples. The output lasts until the next forward pass,
  /// `release_memory`, `set_layer_rates` or `load`.
  template <class Stored>
  Outputs forward(const Tensor<Stored>& batch, Mode mode = Mode::inference) {
    return typed<output_count>(this->run_forward(erased(batch), mode));
  }

  /// The same for a batch that is in the backend's memory already.
  template <class Stored>
  Outputs forward(const DeviceView<Stored>& batch, Mode mode = Mode::inference) {
    return typed<output_count>(this->run_forward(erased(batch), mode));
  }

  /// The same for several inputs, each a `Tensor` or a `DeviceView`.
  template <class... Parts>
  Outputs forward(const std::tuple<Parts...>& batch, Mode mode = Mode::inference) {
    return typed<output_count>(this->run_forward(erased(batch), mode));
  }

  /// Works out the parameters' gradients, from the gradient of the last training pass's output.
  /// Gives the input's gradient if that is asked for.
  InputGradients backward(const Outputs& output_gradient, const BackwardOptions& options = {}) {
    require_trainable();
    detail::DeviceViews<Scalar> gradients;
    if constexpr (output_count == 1) {
      gradients = output_gradient;
    } else {
      for (const DeviceView<Scalar>& gradient : output_gradient) gradients.push_back(gradient);
    }
    return typed<input_count>(this->run_backward(gradients, options));
  }

  /// The same, but each sample's gradients go to a row of their own, in the backend's memory.
  void backward_per_sample(const DeviceView<Scalar>& output_gradient, const JacobianRows<Scalar>& rows) {
    static_assert(
        detail::offers_jacobian<Net>,
        "millrace: this network has a layer that gives no Jacobian, such as a convolution, so LevenbergMarquardt "
        "cannot train it; use Dense layers and activations, or LBFGS or ScaledConjugateGradient");
    require_trainable();
    for (const LayerInfo& layer : this->layers()) {
      if (!layer.shares_with.empty())
        detail::fail("layer ", layer.path,
                     " is Shared, so LevenbergMarquardt cannot train it; use LBFGS or ScaledConjugateGradient");
    }
    this->run_backward(output_gradient, {}, rows);
  }

  /// Internal.
  static void require_trainable() {
    static_assert(!detail::is_among<InferenceOnly, Tags...>,
                  "millrace: this model is InferenceOnly, so it cannot be trained");
  }

  /// Internal. `Stored` is an element type, or a tuple of them.
  template <class Stored>
  static detail::InputScalers<Scalar, B> scalers_for() {
    static_assert(detail::part_count<Stored> == input_count,
                  "millrace: a sample needs one input for each of the model's; for several, declare Inputs<Input<...>, "
                  "Input<...>>, and make the sample's input a std::tuple, as zip does");
    const Stored elements{};
    detail::InputScalers<Scalar, B> scalers;
    detail::for_each_part(elements, [&]<class Element>(const Element& /*value*/) {
      scalers.push_back(&detail::scale_input<Element, Scalar, B>);
    });
    return scalers;
  }

  /// Internal.
  template <class Batch>
  static detail::InputBatch<Scalar, B> erased(const Batch& batch) {
    return {detail::batch_views(batch), scalers_for<detail::StoredElements<Batch>>()};
  }

  /// Internal. One sample, as a batch of one.
  template <class Sample>
  static detail::InputBatch<Scalar, B> batch_of_one(const Sample& sample) {
    detail::InputBatch<Scalar, B> batch = erased(sample);
    for (detail::AnyView& part : batch.values) {
      if (part.lengths != nullptr)
        detail::fail<ShapeError>("this takes one sample, but was given a padded batch; use predict_batch, or slice it");
      part.shape = part.shape.stacked(1);
    }
    return batch;
  }

  /// Internal.
  std::recursive_mutex& prediction_mutex() const { return prediction_mutex_.mutex; }

 protected:
  /// For `ModelSnapshot`.
  Model(const Model& source, Parameters<Scalar, B> parameters)
      : detail::ModelCore<Scalar, B>(detail::definition_of<In, Net, Scalar, B>(), source, std::move(parameters)) {}

 private:
  template <std::size_t Count>
  static auto typed(const detail::DeviceViews<Scalar>& views) {
    return detail::one_or_array<Count>([&](std::size_t k) { return views[k]; });
  }

  detail::PredictionMutex prediction_mutex_;
};

}  // namespace millrace
