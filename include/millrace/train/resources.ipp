#pragma once

#include <millrace/core/core_budget.hpp>
#include <millrace/model/any_model.hpp>
#include <millrace/train/resources.hpp>

namespace millrace {

MILLRACE_API std::string to_string(const Resources& resources) {
  using detail::byte_size, detail::text;
  const DeviceInfo& chosen = resources.device;
  std::string lines =
      text("device: ", chosen.name, " (", chosen.pci_id, chosen.instruction_set, "), ", resources.precision);
  if (!chosen.reason.empty()) lines += "\nchosen: " + chosen.reason;
  if (resources.memory_planned || resources.replicas.empty())
    lines += "\nmemory: " + (resources.memory_planned ? byte_size(*resources.memory_planned) + " planned"
                                                      : "planned at the first batch");
  if (chosen.memory_free > 0 && (resources.memory_planned || resources.replicas.empty()))
    lines += text(", ", byte_size(chosen.memory_free), " free");
  lines += text("\nthreads: ", chosen.threads > 0 ? text(chosen.threads, " compute, ") : "", resources.loader_threads,
                " loader, on ", resources.cores, resources.cores == 1 ? " core" : " cores");
  for (std::size_t first = 0, last = 0; first < resources.replicas.size(); first = ++last) {
    const ReplicaInfo& replica = resources.replicas[first];
    while (last + 1 < resources.replicas.size() && resources.replicas[last + 1] == replica) ++last;
    lines +=
        text("\nworker ", first, last > first ? text(" to ", last) : "", ": ", replica.device, ", ",
             detail::fixed(100 * replica.share, 1), "% of each batch", replica.note.empty() ? "" : "; ", replica.note);
  }
  if (resources.caches_features)
    lines += "\nfeatures: the frozen layers run once for each sample, and the results are kept";
  if (chosen.has_tf32 && resources.precision == "fp32")
    lines += "\nnote: strict fp32 leaves this card's tensor cores idle; the precision tf32 or auto would use them";
  for (const std::string& note : chosen.notes) lines += "\nnote: " + note;
  if (!resources.optimized)
    lines += "\nnote: this build is not optimised, and will be many times slower; compile with -O2";
  return lines;
}

MILLRACE_API Resources detail::resources_of(const AnyModel& model) {
  Resources resources{model.device_info()};
  resources.precision = model.is_double() ? "fp64" : to_string(resources.device.precision);
  resources.cores = core_budget();
#if !defined(__OPTIMIZE__)
  resources.optimized = false;
#endif
  return resources;
}

}  // namespace millrace
