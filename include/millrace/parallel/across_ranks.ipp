#pragma once

#include <algorithm>
#include <millrace/core/core_budget.hpp>
#include <millrace/model/model_format.hpp>
#include <millrace/parallel/across_ranks.hpp>
#include <millrace/parallel/root_stepper.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace millrace::detail {

/// Throws the same error on every rank, unless all have the same `lines`, each of the form "what: value".
inline void require_same_lines(AnyCommunicator& ranks, const std::string& lines) {
  const std::vector<std::string> all = ranks.all_gather(lines);
  const auto take_line = [](std::string_view& rest) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    return line;
  };
  for (std::size_t rank = 1; rank < all.size(); ++rank) {
    for (std::string_view first = all[0], other = all[rank]; !first.empty() || !other.empty();) {
      const std::string_view ours = take_line(first);
      const std::string_view theirs = take_line(other);
      if (ours != theirs)
        fail("the ranks disagree: rank 0 has \"", excerpt(ours, theirs), "\", where rank ", rank, " has \"",
             excerpt(theirs, ours), '"');
    }
  }
}

MILLRACE_API void require_agreement(AnyCommunicator& ranks, const AnyJob& job, const ReplicaOptions& options) {
  const AnyModel& model = job.model();
  std::string lines;
  const auto add = [&](std::string_view what, const Piece& value) { lines += Piece::join({what, ": ", value, "\n"}); };
  if (const std::optional<std::size_t> size = job.data().size()) add("the size of the training data", *size);
  add("the classes", joined(model.class_names()));
  add("the layers", model.layers().size());
  for (const std::string& layer : layer_list(model.layers())) add("layer", layer);
  for (const ParameterInfo& info : model.parameter_table()) add(info.name, info.shape);
  for (std::size_t k = 0; k < model.number_of_inputs(); ++k) {
    const InputScaling& scaling = scaling_in(model.options(), k);
    add("the input scaling", text(scaling.divisor, "; ", joined(scaling.mean), "; ", joined(scaling.deviation)));
  }
  for (const auto& [what, value] : settings_of(job.options(), model.options(), resources_of(model).precision))
    add(what, value);
  add("the epochs", job.options().epochs);
  add("max_steps", job.options().max_steps.value_or(0));
  const auto& [residuals, relus, poolings, folded_norms, relu_masks, concatenations, norm_sums, gelus, activations,
               deferred_norms] = model.options().fusions;
  add("the fusions", text(residuals, relus, poolings, folded_norms, relu_masks, concatenations, norm_sums, gelus,
                          activations, deferred_norms));
  add("the shares", joined(options.shares));
  add("synchronize_norms", options.synchronize_norms ? "on" : "off");
  require_same_lines(ranks, lines + job.describe());
}

inline BatchShares gather_shares(AnyCommunicator& ranks, const std::string& device, const AnyModel& model,
                                 Index samples, const ReplicaOptions& options) {
  const int cores = core_budget();
  const std::string note = model.device_info().threads > cores ? text(" on only ", cores, " core(s)") : "";
  return {ranks.all_gather(device + note), samples, options.shares};
}

MILLRACE_API std::vector<ReplicaInfo> report_ranks(AnyCommunicator& ranks, const std::string& device,
                                                   const AnyModel& model, Index samples,
                                                   const ReplicaOptions& options) {
  return gather_shares(ranks, device, model, samples, options).report();
}

/// Builds each rank's model for the shapes that rank 0 has, or finds in the data.
inline void build_alike(const AnyJob& job, AnyCommunicator& ranks) {
  AnyModel& model = job.model();
  Shapes inputs;
  if (ranks.rank() == 0) inputs = model.is_built() ? model.input_shapes() : first_input_shapes(job.data());
  ranks.broadcast_value(inputs);
  if (!model.is_built()) model.build_for(inputs);
}

MILLRACE_API History train_across_ranks(const AnyJob& job, AnyCommunicator& ranks, const ReplicaOptions& options,
                                        const std::string& device,
                                        FunctionRef<std::unique_ptr<Replica>(const LoaderOptions&)> make_replica) {
  const LoaderOptions loading = or_abort(ranks, [&] {
    check_replicas(options, ranks.size(), job.options(), !job.data().size());
    LoaderOptions prepared = prepare_loading(job.model(), job.data(), job.options());
    build_alike(job, ranks);
    return prepared;
  });
  require_agreement(ranks, job, options);
  const BatchShares shares = gather_shares(ranks, device, job.model(), job.options().batch_size, options);

  std::unique_ptr<Replica> replica;
  std::unique_ptr<RankWorker> worker = or_abort(ranks, [&] {
    replica = make_replica(loading);
    return std::make_unique<RankWorker>(*replica, ranks, options.shares);
  });
  if (ranks.rank() == 0) {
    const auto hand_over = [&](const BatchShares& /*settled*/) { return std::move(worker); };
    RootStepper root(*replica, shares, hand_over);
    root.start_workers();
    return root.with_workers([&] { return job.run(root); });
  }
  const std::vector<std::shared_ptr<const void>> held = job.hold_on_every_rank();
  History history = worker->serve();
  history.resources = resources_of(job.model());
  history.resources.replicas = shares.report();
  job.model().release_memory();
  return history;
}

}  // namespace millrace::detail
