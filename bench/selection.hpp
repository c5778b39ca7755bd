#pragma once

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "held_out.hpp"
#include "literature.hpp"
#include "workloads.hpp"

namespace workloads {

/// The workloads and precisions that a command line asks for.
struct Selection {
  std::vector<std::string> names{};  ///< none for the six reference workloads
  std::string modes;                 ///< precisions, with commas between them

  static std::string help() {
    return "each WORKLOAD: " + mr::detail::joined(all_names()) + " (default: the first six).";
  }

  void check() const {
    const std::vector<std::string> all = all_names();
    for (const std::string& name : names) {
      if (std::find(all.begin(), all.end(), name) == all.end())
        throw mr::Error("there is no workload named \"" + name + "\"; see --help");
    }
    precisions();
  }

  /// Calls `visit(workload, precision)`.
  void for_each(const auto& visit) const {
    const auto if_chosen = [&](const auto& workload) {
      if (!names.empty() && std::find(names.begin(), names.end(), workload.name) == names.end()) return;
      for (const mr::Precision precision : precisions()) visit(workload, precision);
    };
    workloads::for_each(if_chosen);
    if (!names.empty()) for_each_other(if_chosen);
  }

 private:
  /// The workloads that run only if they are named.
  static void for_each_other(const auto& visit) {
    for_each_variation(visit);
    for_each_backbone(visit);
    for_each_profiled(visit);
    for_each_held_out(visit);
    for_each_recurrent(visit);
    visit(transformer);
    visit(unet3d);
  }

  static std::vector<std::string> all_names() {
    std::vector<std::string> all;
    const auto add = [&](const auto& workload) { all.emplace_back(workload.name); };
    workloads::for_each(add);
    for_each_other(add);
    return all;
  }

  std::vector<mr::Precision> precisions() const {
    std::vector<mr::Precision> all;
    std::istringstream list(modes);
    for (std::string mode; std::getline(list, mode, ',');) all.push_back(mr::precision_named(mode));
    return all;
  }
};

}  // namespace workloads
