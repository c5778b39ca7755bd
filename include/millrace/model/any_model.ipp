#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/engine/listing.hpp>
#include <millrace/model/any_model.hpp>
#include <millrace/model/option_checks.hpp>
#include <new>
#include <utility>

namespace millrace::detail {

MILLRACE_API AnyModel::AnyModel(const NetworkDefinition& definition, ModelOptions options, bool bf16_storage)
    : definition_(&definition), options_(std::move(options)), bf16_storage_(bf16_storage) {}

MILLRACE_API AnyModel::AnyModel(AnyModel&& other) noexcept = default;
MILLRACE_API AnyModel& AnyModel::operator=(AnyModel&& other) noexcept = default;
MILLRACE_API AnyModel::~AnyModel() = default;

MILLRACE_API void AnyModel::start() {
  set_class_names(options_.class_names);
  for (const auto& [key, note] : std::exchange(options_.notes, {}))
    options_.notes[storable(key, "the note")] = storable(note, "the note");
  set_scaling(options_.scaling);
  const Shape sample = options_.input.rank() > 0 ? options_.input : definition_->input;
  const std::size_t widths = options_.widths.size() + (options_.class_names.empty() ? 0 : 1);
  if (sample.elements() != dynamic && widths >= definition_->dynamic_widths) build(sample);
}

MILLRACE_HOT_API void AnyModel::build(Shape sample) {
  std::size_t place = 0;
  while (place < networks_.size() && networks_[place].sample != sample) ++place;
  const Network* before = is_built() ? &network() : nullptr;
  if (place == networks_.size()) {
    try {
      add_network(sample);
    } catch (const std::bad_alloc&) {
      fail_for_memory("building the model");
    }
  } else {
    const Blueprint& known = networks_[place].network->blueprint();
    check_scaling(options_.scaling, known.input.back());
    check_class_names(options_.class_names, known.output);
    for (; place + 1 < networks_.size(); ++place) std::swap(networks_[place], networks_[place + 1]);
  }
  awaited_batch_ = 0;
  for (std::size_t i = 0; before != nullptr && i < layers().size(); ++i) {
    network().layers()[i].seconds_forward = before->blueprint().layers[i].seconds_forward;
    network().layers()[i].seconds_backward = before->blueprint().layers[i].seconds_backward;
  }
}

MILLRACE_API void AnyModel::add_network(const Shape& sample) {
  constexpr std::size_t most_networks = 32;
  std::unique_ptr<Network> added = bind(sample, options_);
  if (is_built()) {
    check_same_parameters(added->blueprint());
  } else {
    draw_parameters(added->blueprint());
    options_.widths = checked_widths(options_, definition_->dynamic_widths);
  }
  if (networks_.size() == most_networks) networks_.erase(networks_.begin());
  networks_.push_back({sample, std::move(added)});
}

MILLRACE_API std::unique_ptr<Network> AnyModel::bind(const Shape& sample, const ModelOptions& options) const {
  const std::vector<Extent> widths = checked_widths(options, definition_->dynamic_widths);
  auto bound = std::make_unique<Network>(*definition_, checked_sample_shape(definition_->input, sample), widths,
                                         options.layer_rates, options.fusions, bf16_storage_);
  check_scaling(options.scaling, bound->blueprint().input.back());
  check_class_names(options.class_names, bound->blueprint().output);
  return bound;
}

MILLRACE_API void AnyModel::draw_parameters(const Blueprint& blueprint) {
  allocate_parameters(blueprint.parameters);
  const Random random = Random(options_.seed).branch("weights");
  for (std::size_t i = 0; i < blueprint.parameters.size(); ++i) {
    const ParameterInfo& info = blueprint.parameters[i];
    initialise_parameter(info, blueprint.initializers[i], random.branch(info.name));
  }
}

MILLRACE_API void AnyModel::check_same_parameters(const Blueprint& blueprint) const {
  for (const ParameterInfo& needed : blueprint.parameters) {
    const Shape& held = parameter_table().at(needed.name).shape;
    if (held == needed.shape) continue;
    fail<ShapeError>("the model was built for samples of ", input_shape(), ", and cannot take ", blueprint.input,
                     ": its parameter ", needed.name, " is ", held, ", and would have to be ", needed.shape,
                     input_shape().rank() == 3
                         ? "; resize the images to one size, or use a global pooling in place of Flatten"
                         : "");
  }
}

MILLRACE_HOT_API void AnyModel::require_built() const {
  if (!is_built()) {
    fail(
        "the model is not built yet, because its input or a width is dynamic; set .input and .widths in its options, "
        "give it a sample, or load a saved model");
  }
}

MILLRACE_API Blueprint AnyModel::blueprint_for(const ModelOptions& options) const {
  return bind(options.input, options)->blueprint();
}

MILLRACE_API Summary AnyModel::summary(Extent batch_size) const {
  check_option(batch_size > 0, "the batch size", batch_size, "positive");
  const std::unique_ptr<Network> own = bind(input_shape(), options_);
  Summary summary = summarise(own->blueprint());
  summary.batch_size = batch_size;
  summary.parameter_bytes = parameter_bytes();
  summary.training_bytes = own->plan(batch_size, true).bytes;
  summary.inference_bytes = own->plan(batch_size, false).bytes;
  return summary;
}

MILLRACE_API std::size_t AnyModel::training_bytes(Index batch_size, int moments) const {
  check_option(batch_size > 0, "the batch size", batch_size, "positive");
  const Index batch = batch_size * (input_shape().elements() + 4 * output_shape().elements());
  const int copies = 2 + moments + (bf16_storage_ ? 1 : 0);  // The rounded weights and staged gradients make up one.
  return parameter_bytes() * to_size(copies) + bind(input_shape(), options_)->plan(batch_size, true).bytes +
         to_size(batch) * bytes_of(definition_->storage);
}

MILLRACE_API std::size_t AnyModel::parameter_bytes() const {
  const ParameterTable& table = parameter_table();
  return to_size(table.values_size() + 2 * table.statistics_size()) * bytes_of(definition_->storage);
}

MILLRACE_API OperationList AnyModel::operations(Mode mode) const {
  return list_operations(bind(input_shape(), options_)->graph(mode == Mode::training), layers());
}

MILLRACE_API void AnyModel::set_class_names(std::vector<std::string> names) {
  if (is_built()) check_class_names(names, output_shape());
  for (std::string& name : names) name = storable(name, "the class name");
  options_.class_names = std::move(names);
}

MILLRACE_API void AnyModel::set_scaling(const InputScaling& scaling) {
  check_scaling(scaling, is_built() ? input_shape().back() : definition_->input.back());
  apply_scaling(scaling);
  options_.scaling = scaling;
}

MILLRACE_API void AnyModel::set_layer_rates(std::vector<LayerRate> rates) {
  ModelOptions changed = options_;
  changed.layer_rates = std::move(rates);
  if (is_built()) {
    Cached rebound{networks_.back().sample, bind(networks_.back().sample, changed)};
    networks_.clear();
    networks_.push_back(std::move(rebound));
    apply_rates(network().blueprint().parameters);
    release_memory();
  }
  options_ = std::move(changed);
}

MILLRACE_API void AnyModel::release_memory() {
  awaited_batch_ = 0;
  free_activations();
}

MILLRACE_HOT_API void AnyModel::begin_forward(const AnyView& batch, Mode mode) {
  if (batch.shape.rank() == 0 || batch.shape[0] == 0)
    fail<ShapeError>("a batch needs a first axis of at least one sample, but its shape is ", batch.shape);
  awaited_batch_ = 0;
  if (const Shape sample = batch.shape.unstacked(); !is_built() || sample != networks_.back().sample) build(sample);
  input_type_.check(batch, options_.scaling, mode == Mode::training);
}

MILLRACE_HOT_API Index AnyModel::begin_backward(const Shape& output_gradient) {
  if (awaited_batch_ == 0) fail("each backward pass needs a forward pass in Mode::training just before it");
  if (const Shape expected = output_shape().stacked(awaited_batch_); output_gradient != expected)
    fail<ShapeError>("the output is ", expected, ", but its gradient is ", output_gradient);
  return std::exchange(awaited_batch_, 0);
}

MILLRACE_HOT_API Draw AnyModel::next_draw() {
  return {Random(options_.seed).branch("layers").branch(position_.step++).seed(), position_.first_sample};
}

MILLRACE_API std::string first_non_finite_tensor(const AnyModel& model) {
  for (const ParameterInfo& info : model.parameter_table()) {
    const Tensor<double> values = model.read_parameter(info.name);
    const auto usable = [&](double value) {
      return std::isfinite(value) || (value < 0 && info.name.ends_with(".bias"));
    };
    if (!std::all_of(values.begin(), values.end(), usable)) return info.name;
  }
  return {};
}

}  // namespace millrace::detail
