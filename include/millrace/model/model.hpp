#pragma once

#include <millrace/model/model_core.hpp>
#include <utility>

namespace millrace {

/// A network bound to the shape of its input and to a backend, with its parameters.
///
/// It is built, and its weights drawn, as soon as its shapes are known: at construction, or else at
/// the first input or `load`. One thread may use it at a time. It can be moved, but not copied.
///
/// This class holds what needs the types. It inherits `summary`, `layers`, `options` and the like from
/// `detail::AnyModel`, and `backend` and `parameters` from `detail::ModelCore`.
template <class In, class Net, Backend B, class... Tags>
class Model : public detail::ModelCore<typename detail::PrecisionOf<Tags...>::Scalar, B> {
  static_assert(detail::check_fit<In, Net>());

 public:
  using Scalar = typename detail::PrecisionOf<Tags...>::Scalar;
  using BackendType = B;
  using NetType = Net;

  /// The same model on another backend.
  template <Backend Other>
  using On = Model<In, Net, Other, Tags...>;
  /// Internal.
  template <Backend Other>
  using InDoubleOn = Model<In, Net, Other, Fp64>;

  Model() : Model(ModelOptions{}) {}

  explicit Model(ModelOptions options, const B& backend = B())
      : detail::ModelCore<Scalar, B>(detail::definition_of<In, Net, Scalar, B>(), std::move(options),
                                     detail::PrecisionOf<Tags...>::applied_to(backend)) {}

  /// Runs a batch, whose first axis counts its samples. The output lasts until the next forward pass,
  /// `release_memory`, `set_layer_rates` or `load`.
  template <class Stored>
  DeviceView<Scalar> forward(const Tensor<Stored>& batch, Mode mode = Mode::inference) {
    return this->run_forward(detail::view_of(batch), scaler_for<Stored>(), mode);
  }

  /// The same for a batch that is in the backend's memory already.
  template <class Stored>
  DeviceView<Scalar> forward(const DeviceView<Stored>& batch, Mode mode = Mode::inference) {
    return this->run_forward(detail::view_of(batch), scaler_for<Stored>(), mode);
  }

  /// Works out the parameters' gradients, from the gradient of the last training pass's output.
  /// Gives the input's gradient if that is asked for.
  DeviceView<Scalar> backward(const DeviceView<Scalar>& output_gradient, const BackwardOptions& options = {}) {
    require_trainable();
    return this->run_backward(output_gradient, options);
  }

  /// The same, but each sample's gradients go to a row of their own, in the backend's memory.
  void backward_per_sample(const DeviceView<Scalar>& output_gradient, const JacobianRows<Scalar>& rows) {
    static_assert(
        detail::offers_jacobian<Net>,
        "millrace: this network has a layer that gives no Jacobian, such as a convolution, so LevenbergMarquardt "
        "cannot train it; use Dense layers and activations, or LBFGS or ScaledConjugateGradient");
    require_trainable();
    this->run_backward(output_gradient, {}, rows);
  }

  /// Internal.
  static void require_trainable() {
    static_assert(!detail::is_among<InferenceOnly, Tags...>,
                  "millrace: this model is InferenceOnly, so it cannot be trained");
  }

  /// Internal.
  template <class Stored>
  static detail::InputScaler<Scalar, B> scaler_for() {
    return &detail::scale_input<Stored, Scalar, B>;
  }
};

}  // namespace millrace
