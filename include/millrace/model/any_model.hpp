#pragma once

#include <cstdint>
#include <memory>
#include <millrace/engine/lengths.hpp>
#include <millrace/engine/network.hpp>
#include <millrace/model/feature_cache.hpp>
#include <millrace/model/input_type.hpp>
#include <millrace/model/model_options.hpp>
#include <millrace/model/summary.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// How the layers behave in a forward pass.
enum class Mode : std::uint8_t {
  inference,
  training,  ///< with dropout and batch statistics, keeping what `backward` needs
};

/// Which gradients `Model::backward` works out, and whether it keeps the earlier ones.
struct BackwardOptions {
  bool accumulate = false;      ///< add to the gradients of earlier passes
  bool input_gradient = false;  ///< also work out the gradient of the scaled input
};

namespace detail {

/// Which random numbers the next training pass draws.
struct DrawPosition {
  std::uint64_t step = 0;  ///< goes up by one with each training pass
  Index first_sample = 0;  ///< where the batch starts in the whole batch, if it is a share of one
  Peers* peers = nullptr;  ///< the replicas with the other shares; `train` sets it for one step
};

/// The part of a `Model` that depends on neither its network's type nor its backend. Code that saves, describes or
/// restores a model takes this, and so is compiled once.
class AnyModel {
 public:
  AnyModel(const AnyModel&) = delete;
  AnyModel& operator=(const AnyModel&) = delete;
  virtual ~AnyModel();

  /// Gets ready for samples of this shape. The parameters stay as they are once the model is built.
  void build(Shape sample) { build_for(sample); }

  /// Whether the shapes are known, so that the parameters exist.
  bool is_built() const { return !networks_.empty(); }

  /// The shape of one sample, as of the last input. This reference, like those from `output_shape` and `layers`, lasts
  /// until the model gets a sample of another shape, `set_layer_rates` or `load`.
  const Shape& input_shape(std::size_t input = 0) const { return part_of(input_shapes(), input, "input"); }

  /// The shape of one sample's output, as of the last input.
  const Shape& output_shape(std::size_t output = 0) const { return part_of(output_shapes(), output, "output"); }

  /// The position, name and shapes of each layer, as of the last input.
  const std::vector<LayerInfo>& layers() const { return network().blueprint().layers; }

  /// The layers and their costs, with the memory that a batch of `batch_size` takes.
  Summary summary(Extent batch_size = 1) const;

  /// The operations that a pass runs, and the fusions that made them.
  OperationList operations(Mode mode = Mode::inference) const;

  /// The options, as the setters and `load` have changed them. This reference, like that from `class_names`, lasts
  /// until the model is moved or destroyed.
  const ModelOptions& options() const { return options_; }

  /// The names in the order of the labels. There are none until the options, `train` or `load` give some.
  const std::vector<std::string>& class_names() const { return options_.class_names; }

  /// A name that is not UTF-8 is converted from Windows-1252, with a warning.
  void set_class_names(std::vector<std::string> names);
  /// `input` chooses one of several `Inputs`.
  void set_scaling(const InputScaling& scaling, std::size_t input = 0);

  /// Replaces the options' `layer_rates`. A frozen layer, at 0, changes neither its weights nor its statistics, and
  /// computes no gradient for its weights. The backward pass ends at the first layer that learns.
  void set_layer_rates(std::vector<LayerRate> rates);

  /// Frees the activations and the gradients. `train` ends with this, so that a trained model is no larger than a
  /// loaded one.
  void release_memory();

  // The rest is internal.
  void require_built() const;
  DrawPosition& draw_position() { return position_; }
  InputType& input_type(std::size_t input = 0) { return input_types_[input]; }
  const InputType& input_type(std::size_t input = 0) const { return input_types_[input]; }
  std::size_t number_of_inputs() const { return definition_->inputs.size(); }
  const Shapes& input_shapes() const { return network().blueprint().inputs; }
  const Shapes& output_shapes() const { return network().blueprint().outputs; }

  /// `build`, with a shape for each input.
  void build_for(const Shapes& sample, bool padded = false);

  /// An input's shape in the model's type, which may have dynamic extents.
  const Shape& declared_shape(std::size_t input) const { return definition_->inputs[input]; }

  /// Whether an input is declared as length x channels, with a dynamic length.
  bool takes_sequences(std::size_t input) const { return is_sequence_input(definition_->inputs[input]); }
  bool takes_sequences() const {
    return std::any_of(definition_->inputs.begin(), definition_->inputs.end(), is_sequence_input);
  }

  /// Whether an `Embedding` reads an input, which is then never scaled.
  bool takes_ids(std::size_t input) const { return (definition_->id_inputs >> input & 1U) != 0; }

  /// The lengths of an output's samples, if the batch that was accepted last is padded. Otherwise it is null.
  const Length* output_lengths(std::size_t output) const {
    return lengths_.row(lowered().values[lowered().outputs[output]].lengths);
  }

  /// Builds the model for a batch's shapes, and checks its element types, ids and lengths.
  void accept(const AnyViews& batch, Mode mode);

  void set_sigmoid_outputs(std::vector<std::size_t> outputs) { options_.sigmoid_outputs = std::move(outputs); }
  bool applies_sigmoid(std::size_t output) const;

  /// The name of the layer that gives an output. It is empty if the output is an input.
  std::string_view last_layer_name(std::size_t output) const;

  /// Set while `train` keeps the features of a frozen backbone.
  std::unique_ptr<FeatureCache>& feature_cache() { return feature_cache_; }

  /// The current network again, with every layer frozen, no fusion and no bf16 storage.
  std::unique_ptr<Network> plain_network(bool padded = false) const;

  /// The network again, for samples of another shape, which must need the same parameters.
  std::unique_ptr<Network> network_for(const Shapes& sample) const;
  bool is_double() const { return definition_->storage == StorageType::f64; }
  bool has_bf16_storage() const { return bf16_storage_; }

  /// Whether training on a GPU times the layers now and then. The CPU always times them.
  bool& times_layers() { return times_layers_; }

  /// See `training_memory`.
  std::size_t training_bytes(Index batch_size, int moments, bool caches_features = false) const;

  /// The operations before any fusion.
  const Graph& lowered() const { return network().lowered(); }

  /// What this network would hold with other options. It takes none of the backend's memory.
  Blueprint blueprint_for(const ModelOptions& options) const;

  virtual const ParameterTable& parameter_table() const = 0;
  virtual Tensor<double> read_parameter(std::string_view name) const = 0;
  virtual void write_parameter(std::string_view name, const Tensor<double>& values) = 0;
  virtual DeviceInfo device_info() const = 0;
  virtual bool runs_on_host() const = 0;

  /// These two are described at `PicksEngines`. A backend that picks no engines gives no text, and ignores any.
  virtual std::string engine_picks() const = 0;
  virtual void use_engine_picks(const std::string& picks) = 0;

 protected:
  AnyModel(const NetworkDefinition& definition, ModelOptions options, bool bf16_storage);
  AnyModel(AnyModel&& other) noexcept;
  AnyModel& operator=(AnyModel&& other) noexcept;

  /// Applies the options, and builds the model if its shapes are known. The derived constructor calls it.
  void start();

  /// Records the pass that has run, for the backward pass.
  void end_forward(Index batch, Mode mode, Segment segment) {
    awaited_batch_ = mode == Mode::training ? batch : 0;
    awaited_segment_ = segment;
  }

  Segment awaited_segment() const { return awaited_segment_; }

  /// Checks that a backward pass may run, and gives the size of its batch.
  Index begin_backward(const Shapes& output_gradients);

  /// The random numbers of the next training pass.
  Draw next_draw();

  const LengthTable& lengths() const { return lengths_; }

  Network& network() const {
    require_built();
    return *networks_.back().network;
  }

 private:
  struct Cached {
    Shapes sample;  // as it was given, so perhaps without the axis of a single channel
    std::unique_ptr<Network> network;
  };

  /// Whether the parameters were given at construction, so that none are drawn.
  virtual bool has_fixed_parameters() const = 0;
  /// Replaces the parameters by zeros in this layout.
  virtual void allocate_parameters(const ParameterTable& table) = 0;
  virtual void initialise_parameter(const ParameterInfo& info, const Initializer& initializer, Random random) = 0;
  virtual void apply_rates(const ParameterTable& table) = 0;
  virtual void apply_scaling(const InputScaling& scaling, std::size_t input) = 0;
  virtual void free_activations() = 0;

  static const Shape& part_of(const Shapes& shapes, std::size_t position, const char* what);
  std::unique_ptr<Network> bind(const Shapes& sample, const ModelOptions& options, bool padded = false) const;
  std::size_t parameter_bytes() const;
  void add_network(const Shapes& sample, bool padded);
  void check_padded(const AnyView& part, std::size_t input) const;
  void draw_parameters(const Blueprint& blueprint);
  void check_same_parameters(const Blueprint& blueprint) const;

  const NetworkDefinition* definition_;
  ModelOptions options_;
  bool bf16_storage_;
  bool times_layers_ = false;
  std::vector<Cached> networks_;  // for the latest shapes of sample, with the current one last
  DrawPosition position_;
  LengthTable lengths_;
  std::vector<InputType> input_types_;
  std::unique_ptr<FeatureCache> feature_cache_;
  Segment awaited_segment_ = Segment::whole;
  Index awaited_batch_ = 0;  // the size of the training pass whose backward pass has not run yet
};

/// The name of a parameter or statistic that holds a NaN or an infinity, or else no text. A bias may be minus infinity,
/// which rules out a class.
std::string first_non_finite_tensor(const AnyModel& model);

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/any_model.ipp>
#endif
