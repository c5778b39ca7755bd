#pragma once

#include <array>
#include <cmath>
#include <millrace/core/checksum.hpp>
#include <millrace/train/checkpoint/identity.hpp>
#include <utility>

namespace millrace::detail {

MILLRACE_API void require_data(Archive& archive, const DataIdentity& data, std::string_view part) {
  archive.require(text("the ", part, " data"), data.listing);
  archive.require_close(text("the contents or transforms of the ", part, " samples"), data.contents);
}

MILLRACE_API void add_signature(std::vector<double>& sums, const AnyView& values) {
  double plain = 0;
  double weighted = 0;
  Random random(0);
  for (Index i = 0, count = values.shape.elements(); i < count; ++i) {
    const double value = values[i];
    const double weight = random.uniform();
    plain += std::abs(value);
    weighted += std::abs(value) * (value < 0 ? 1 - weight : weight) * weight;
  }
  sums.insert(sums.end(), {plain, weighted});
}

MILLRACE_API std::uint32_t add_name(std::uint32_t crc, std::string_view name) {
  const std::size_t last = name.find_last_of("/\\");
  if (last != std::string_view::npos && last > 0) name.remove_prefix(name.find_last_of("/\\", last - 1) + 1);
  return crc32c(std::as_bytes(std::span(name)), crc);
}

MILLRACE_API std::vector<Setting> settings_of(const TrainOptions& options, const ModelOptions& model,
                                              const std::string& precision) {
  constexpr std::array orders{"every epoch", "once", "never"};
  constexpr std::array clippings{"none", "global norm", "tensor norm", "value"};
  std::string rates;
  for (const LayerRate& rate : model.layer_rates) rates += text('[', rate.layer, "] ", rate.factor, ' ');
  return {
      {"the seed", text(model.seed)},
      {"the precision", precision},
      {"the layers' rates", rates},
      {"the batch size", text(options.batch_size, options.window ? text(", in windows of ", *options.window) : "")},
      {"the accumulation", text(options.accumulation)},
      {"the shuffling", text(orders[static_cast<std::size_t>(options.shuffle)],
                             options.group_by_length ? "" : ", not grouped by length")},
      {"the last batch", options.last_batch == LastBatch::keep ? "kept" : "dropped"},
      {"the clipping", text(clippings[static_cast<std::size_t>(options.clipping.kind)], ' ', options.clipping.limit)}};
}

MILLRACE_API std::shared_ptr<const RunIdentity> identify(const RunState& run, DataIdentity data,
                                                         const std::string& loss) {
  AnyModel& model = *run.parts.model;
  RunIdentity identity{settings_of(run.options, model.options(), run.history.resources.precision), {}, std::move(data)};
  identity.settings.push_back({"the optimiser", run.parts.stepper->optimiser()});
  identity.settings.push_back({"the loss", loss});
  if (model.draw_position().step == 0) {
    for (const ParameterInfo& info : model.parameter_table())
      add_signature(identity.first_weights, view_of(model.read_parameter(info.name)));
  }
  return std::make_shared<const RunIdentity>(std::move(identity));
}

}  // namespace millrace::detail
