#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/data/any_datastore.hpp>
#include <millrace/model/model_format.hpp>
#include <millrace/train/checkpoint/identity.hpp>
#include <millrace/train/checkpoint/serialize_history.hpp>
#include <string>
#include <utility>
#include <vector>

// What a checkpoint holds of the loop, the model and the optimiser: see docs/file-formats.md.
namespace millrace::detail {

/// A run may be made longer, and a schedule may stretch with it. Otherwise the schedule must give what it gave.
inline void check_position(const Archive& archive, const RunState& run, const std::vector<double>& position) {
  const bool is_whole =
      position.size() == 4 && is_count(position[0]) && is_count(position[1]) && std::abs(position[2]) < 0x1p63;
  if (!is_whole) archive.refuse("its position is damaged");
  const SchedulePoint last{static_cast<Index>(position[0]), static_cast<Index>(position[1]), run.total_steps};
  if (last.epoch >= run.options.epochs || last.step >= run.options.max_steps.value_or(last.step + 1)) {
    archive.refuse(text("it has had ", last.step + 1, " steps and reached epoch ", last.epoch + 1,
                        ", which is more than this run is to have"));
  }
  if (static_cast<double>(run.total_steps.value_or(-1)) != position[2]) return;
  const double factor = run.options.schedule ? run.options.schedule(last) : 1;
  if (std::abs(factor - position[3]) > 1e-9 * position[3]) {
    archive.refuse(
        text("the schedule gave ", position[3], " there at step ", last.step + 1, ", and gives ", factor, " here"));
  }
}

inline void serialize_loop(Archive& archive, RunState& run) {
  LoopProgress& progress = run.progress;
  std::vector<double> position{static_cast<double>(progress.point.step), static_cast<double>(progress.point.epoch),
                               static_cast<double>(progress.point.total_steps.value_or(-1)), progress.factor};
  if (!archive.saving()) check_position(archive, run, archive.saved_numbers("position"));
  archive("position", position);
  if (archive.restoring()) {
    progress = {{},
                {static_cast<Index>(position[0]), static_cast<Index>(position[1]), static_cast<Index>(position[2])},
                position[3]};
  }
  archive("reason for finishing", progress.finish_reason);
  if (archive.restoring() && !progress.finish_reason.empty()) run.stop(progress.finish_reason);
  archive("in epoch", run.in_epoch);
  archive("rate factor", run.rate_factor);
  archive("batch's loss", run.batch_loss);
  archive("epoch's loss", progress.epoch_loss.sum);
  archive("epoch's weight", progress.epoch_loss.weight);
  serialize_history(archive, run.history);
  serialize_warnings(archive, run.history.warnings);
  serialize_last_labels(archive, run.history);
}

/// Inside an epoch, a position in a stream is valid only for the same number of partitions.
inline void require_stream_parts(Archive& archive, const RunState& run) {
  if (archive.saving() && !run.in_epoch) return;
  archive.require("the number of replicas that read the stream",
                  digits(std::max<std::size_t>(run.history.resources.replicas.size(), 1)));
}

inline void require_network(Archive& archive, const Blueprint& blueprint, const ModelOptions& options) {
  std::string lines = joined(layer_list(blueprint.layers), "\n");
  for (const ParameterInfo& info : blueprint.parameters) lines += text('\n', info.name, " of ", info.shape);
  archive.require("the network", lines);
  std::vector<double> numbers;
  for (std::size_t k = 0; k < blueprint.inputs.size(); ++k) {
    const InputScaling& scaling = scaling_in(options, k);
    for (const double deviation : scaling.deviation) numbers.push_back(deviation);
    for (const double mean : scaling.mean) numbers.push_back(mean);
    numbers.push_back(scaling.divisor);
  }
  archive.require_close("the numbers of the input scaling", numbers);
}

inline void serialize_weights(Archive& archive, AnyModel& model) {
  if (!archive.saving() && !archive.restoring()) return;
  for (const ParameterInfo& info : model.parameter_table()) {
    const std::string key = text(model_in_checkpoint, info.name);
    Tensor<double> values = model.read_parameter(info.name);
    if (archive.saving() && !model.is_double()) {
      Tensor<float> floats = converted<float>(std::move(values));
      archive(key, floats);
    } else {
      archive(key, values);
      if (archive.restoring()) model.write_parameter(info.name, values);
    }
  }
}

/// A callback may have changed the layers' rates since the start of the run.
inline void serialize_layer_rates(Archive& archive, AnyModel& model) {
  constexpr std::string_view key = "layers' rates";
  if (!archive.saving() && !(archive.restoring() && archive.has(key))) return;
  std::vector<LayerRate> rates = model.options().layer_rates;
  NumberTape tape = archive.saving() ? NumberTape() : NumberTape(archive.saved_numbers(key));
  for (LayerRate& rate : tape.sized(rates)) tape(rate.layer, rate.factor);
  if (archive.saving()) archive(key, tape.numbers());
  if (rates != model.options().layer_rates) model.set_layer_rates(std::move(rates));
}

inline void serialize_model(Archive& archive, AnyModel& model) {
  ModelOptions options = model.options();
  for (std::size_t k = 0; k < model.number_of_inputs(); ++k) {
    const std::string key = input_key("input", k);
    std::vector<double> extents = archive.saving()
                                      ? std::vector<double>(model.input_shape(k).begin(), model.input_shape(k).end())
                                      : archive.saved_numbers(key);
    archive(key, extents);
    if (!std::all_of(extents.begin(), extents.end(), is_count)) archive.refuse("the shape of its input is damaged");
    Shape& shape = input_shape_in(options, k) = {};
    for (const double extent : extents) shape.push_back(static_cast<Index>(extent));
  }
  try {
    require_network(archive, model.blueprint_for(options), options);
  } catch (const ShapeError& error) {
    archive.refuse(error.what());
  }
  if (archive.restoring()) model.build_for(input_shapes_in(options));
  serialize_layer_rates(archive, model);
  serialize_weights(archive, model);
  for (std::size_t k = 0; k < model.number_of_inputs(); ++k)
    archive(input_key("input type", k), model.input_type(k).trained);
  archive("draws", model.draw_position().step);
  std::string picks = archive.saving() ? model.engine_picks() : std::string();
  if (!archive.saving() || !picks.empty()) archive("cuDNN's engines", picks);
  if (archive.restoring()) model.use_engine_picks(picks);
}

/// Saves, checks or restores everything that the run's course depends on.
inline void serialize_run(Archive& archive, RunState& run) {
  const RunIdentity& identity = *run.parts.identity;
  run.settle();
  for (const auto& [what, value] : identity.settings) archive.require(what, value);
  require_data(archive, identity.data, "training");
  serialize_loop(archive, run);
  serialize_model(archive, *run.parts.model);
  if (archive.saving() || !identity.first_weights.empty())
    archive.require_close("the first weights", identity.first_weights);
  if (!run.parts.data->size()) require_stream_parts(archive, run);
  run.parts.stepper->serialize(archive, run);
  for (const Callback& callback : run.parts.callbacks) callback.tell(callback.object, Event::checkpoint, run, &archive);
}

}  // namespace millrace::detail
