#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/engine/listing.hpp>
#include <millrace/engine/table_limits.hpp>
#include <millrace/model/any_model.hpp>
#include <millrace/model/option_checks.hpp>
#include <millrace/nn/losses/targets.hpp>
#include <new>
#include <utility>

namespace millrace::detail {

MILLRACE_API AnyModel::AnyModel(const NetworkDefinition& definition, ModelOptions options, bool bf16_storage)
    : definition_(&definition),
      options_(std::move(options)),
      bf16_storage_(bf16_storage),
      input_types_(definition.inputs.size()) {}

MILLRACE_API AnyModel::AnyModel(AnyModel&& other) noexcept = default;
MILLRACE_API AnyModel& AnyModel::operator=(AnyModel&& other) noexcept = default;
MILLRACE_API AnyModel::~AnyModel() = default;

MILLRACE_API void AnyModel::start() {
  set_class_names(options_.class_names);
  for (const auto& [key, note] : std::exchange(options_.notes, {}))
    options_.notes[storable(key, "the note")] = storable(note, "the note");
  if (options_.other_inputs.size() >= number_of_inputs()) {
    fail("the model has ", number_of_inputs(), " input(s), but .other_inputs has ", options_.other_inputs.size(),
         " entries; .input and .scaling describe the first input");
  }
  options_.other_inputs.resize(number_of_inputs() - 1);
  Shapes sample = input_shapes_in(options_);
  bool is_known = true;
  for (std::size_t k = 0; k < sample.size(); ++k) {
    set_scaling(scaling_in(options_, k), k);
    if (sample[k].rank() == 0) sample[k] = definition_->inputs[k];
    is_known = is_known && sample[k].elements() != dynamic;
  }
  const std::size_t widths = options_.widths.size() + (options_.class_names.empty() ? 0 : 1);
  if (is_known && widths >= definition_->dynamic_widths) build_for(sample);
}

MILLRACE_HOT_API const Shape& AnyModel::part_of(const Shapes& shapes, std::size_t position, const char* what) {
  if (position >= shapes.size())
    fail("the model has ", shapes.size(), ' ', what, "(s), counted from 0, so there is no ", what, ' ', position);
  return shapes[position];
}

MILLRACE_HOT_API void AnyModel::build_for(const Shapes& sample, bool padded) {
  if (sample.size() != number_of_inputs()) {
    fail<ShapeError>("the model has ", number_of_inputs(), " input(s), but was given ", sample.size(),
                     "; set .input and .other_inputs in its options, or give it a sample");
  }
  std::size_t place = 0;
  while (place < networks_.size() &&
         (networks_[place].sample != sample || networks_[place].network->is_padded() != padded))
    ++place;
  const Network* before = is_built() ? &network() : nullptr;
  if (place == networks_.size()) {
    try {
      add_network(sample, padded);
    } catch (const std::bad_alloc&) {
      fail_for_memory("building the model");
    }
  } else {
    check_ends(options_, networks_[place].network->blueprint());
    for (; place + 1 < networks_.size(); ++place) std::swap(networks_[place], networks_[place + 1]);
  }
  awaited_batch_ = 0;
  for (std::size_t i = 0; before != nullptr && i < layers().size(); ++i) {
    network().layers()[i].seconds_forward = before->blueprint().layers[i].seconds_forward;
    network().layers()[i].seconds_backward = before->blueprint().layers[i].seconds_backward;
  }
}

MILLRACE_API void AnyModel::add_network(const Shapes& sample, bool padded) {
  constexpr std::size_t most_networks = 32;
  std::unique_ptr<Network> added = bind(sample, options_, padded);
  if (is_built() || has_fixed_parameters()) {
    check_same_parameters(added->blueprint());
  } else {
    draw_parameters(added->blueprint());
    options_.widths = checked_widths(options_, definition_->dynamic_widths);
  }
  if (networks_.size() == most_networks) networks_.erase(networks_.begin());
  networks_.push_back({sample, std::move(added)});
}

MILLRACE_API std::unique_ptr<Network> AnyModel::bind(const Shapes& sample, const ModelOptions& options,
                                                     bool padded) const {
  const std::vector<Extent> widths = checked_widths(options, definition_->dynamic_widths);
  auto bound = std::make_unique<Network>(*definition_, checked_sample_shapes(definition_->inputs, sample), widths,
                                         options.layer_rates, options.fusions, bf16_storage_, padded);
  check_ends(options, bound->blueprint());
  return bound;
}

MILLRACE_API std::unique_ptr<Network> AnyModel::plain_network(bool padded) const {
  const LayerRate all_frozen{"", 0};
  return std::make_unique<Network>(*definition_, input_shapes(), options_.widths, std::span(&all_frozen, 1),
                                   Fusions::none(), false, padded);
}

MILLRACE_API std::unique_ptr<Network> AnyModel::network_for(const Shapes& sample) const {
  std::unique_ptr<Network> bound = bind(sample, options_);
  check_same_parameters(bound->blueprint());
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
    fail<ShapeError>("the model was built for samples of ", joined(input_shapes(), " and "), ", and cannot take ",
                     joined(blueprint.inputs, " and "), ": its parameter ", needed.name, " is ", held,
                     ", and would have to be ", needed.shape,
                     input_shape().rank() >= 3 && input_shape().back() == blueprint.inputs[0].back()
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
  return bind(input_shapes_in(options), options)->blueprint();
}

MILLRACE_API Summary AnyModel::summary(Extent batch_size) const {
  check_option(batch_size > 0, "the batch size", batch_size, "positive");
  const std::unique_ptr<Network> own = bind(input_shapes(), options_);
  Summary summary = summarise(own->blueprint());
  summary.batch_size = batch_size;
  summary.parameter_bytes = parameter_bytes();
  summary.training_bytes = own->plan(batch_size, true).bytes;
  summary.inference_bytes = own->plan(batch_size, false).bytes;
  return summary;
}

MILLRACE_API std::size_t AnyModel::training_bytes(Index batch_size, int moments, bool caches_features) const {
  check_option(batch_size > 0, "the batch size", batch_size, "positive");
  const Index batch = batch_size * (total_elements(input_shapes()) + 4 * total_elements(output_shapes()));
  const int copies = 2 + moments + (bf16_storage_ ? 1 : 0);  // The rounded weights and staged gradients make up one.
  const std::unique_ptr<Network> own = bind(input_shapes(), options_);
  const std::size_t passes =
      caches_features ? feature_cache_->planned_bytes(*own, batch_size) : own->plan(batch_size, true).bytes;
  return parameter_bytes() * to_size(copies) + passes + to_size(batch) * bytes_of(definition_->storage);
}

MILLRACE_API std::size_t AnyModel::parameter_bytes() const {
  const ParameterTable& table = parameter_table();
  return to_size(table.values_size() + 2 * table.statistics_size()) * bytes_of(definition_->storage);
}

MILLRACE_API OperationList AnyModel::operations(Mode mode) const {
  return list_operations(bind(input_shapes(), options_)->graph(mode == Mode::training), layers());
}

MILLRACE_API void AnyModel::set_class_names(std::vector<std::string> names) {
  if (is_built()) check_class_names(names, output_shapes());
  for (std::string& name : names) name = storable(name, "the class name");
  options_.class_names = std::move(names);
}

MILLRACE_API void AnyModel::set_scaling(const InputScaling& scaling, std::size_t input) {
  check_scaling(scaling, part_of(is_built() ? input_shapes() : definition_->inputs, input, "input").back());
  const InputScaling unscaled{.divisor = 1};
  if (takes_ids(input) && scaling != InputScaling{} && scaling != unscaled)
    fail("input ", input,
         " of the model holds the ids for an Embedding, so it cannot be scaled; leave its scaling unset");
  const InputScaling& chosen = takes_ids(input) ? unscaled : scaling;
  apply_scaling(chosen, input);
  scaling_in(options_, input) = chosen;
  if (feature_cache_) feature_cache_->clear();
}

MILLRACE_API bool AnyModel::applies_sigmoid(std::size_t output) const {
  return std::find(options_.sigmoid_outputs.begin(), options_.sigmoid_outputs.end(), output) !=
         options_.sigmoid_outputs.end();
}

MILLRACE_HOT_API std::string_view AnyModel::last_layer_name(std::size_t output) const {
  const Operation* last = lowered().producer_of(lowered().outputs[output]);
  return last != nullptr ? std::string_view(layers()[last->layer].name) : std::string_view();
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
  if (feature_cache_) feature_cache_->clear();
  options_ = std::move(changed);
}

MILLRACE_API void AnyModel::release_memory() {
  awaited_batch_ = 0;
  free_activations();
}

MILLRACE_HOT_API void AnyModel::accept(const AnyViews& batch, Mode mode) {
  for (const AnyView& part : batch) {
    if (part.shape.rank() == 0 || part.shape[0] == 0)
      fail<ShapeError>("a batch needs a first axis of at least one sample, but its shape is ", part.shape);
    if (part.shape[0] != batch[0].shape[0])
      fail<ShapeError>("the inputs of a batch need the same number of samples, but they are ", batch[0].shape, " and ",
                       part.shape);
  }
  awaited_batch_ = 0;
  for (std::size_t k = 0; k < batch.size(); ++k) check_padded(batch[k], k);
  const Shapes sample = sample_shapes(batch);
  const bool padded = is_padded(batch);
  if (!is_built() || sample != networks_.back().sample || padded != network().is_padded()) build_for(sample, padded);
  if (padded) lengths_.fill(lowered(), layers(), batch);
  check_positions(lowered(), layers(), lengths_, batch[0].shape[0]);
  check_ids(lowered(), layers(), batch);
  for (std::size_t k = 0; k < batch.size(); ++k) {
    if (!takes_ids(k)) input_types_[k].check(batch[k], scaling_in(options_, k), mode == Mode::training);
  }
}

MILLRACE_HOT_API void AnyModel::check_padded(const AnyView& part, std::size_t input) const {
  if (part.lengths == nullptr || takes_sequences(input)) return;
  const Shape& declared = definition_->inputs[input];
  const Index usual = declared[0] != dynamic ? declared[0] : part.lengths[0];
  const Length* const end = part.lengths + part.shape[0];
  const Length* const odd = std::find_if(part.lengths, end - 1, [&](Length length) { return length != usual; });
  throw TargetError(to_size(odd - part.lengths),
                    text("has the length ", *odd, ", in a batch of different lengths, but the model's ",
                         number_of_inputs() == 1 ? "input" : text("input ", input), " is ", declared,
                         "; bring the samples to one size, or for sequences declare Input<dynamic, channels>"));
}

MILLRACE_HOT_API Index AnyModel::begin_backward(const Shapes& output_gradients) {
  if (awaited_batch_ == 0) fail("each backward pass needs a forward pass in Mode::training just before it");
  for (std::size_t k = 0; k < output_gradients.size(); ++k) {
    if (const Shape expected = output_shape(k).stacked(awaited_batch_); output_gradients[k] != expected)
      fail<ShapeError>("the output is ", expected, ", but its gradient is ", output_gradients[k]);
  }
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
