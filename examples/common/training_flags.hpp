#pragma once

#include <cstdint>
#include <filesystem>
#include <iostream>
#include <millrace/interop.hpp>
#include <millrace/millrace.hpp>
#include <optional>
#include <string>
#include <tuple>

#include "command_line.hpp"
#include "devices.hpp"

namespace example {

/// The flags that every example that trains has.
struct TrainingFlags {
  explicit TrainingFlags(CommandLine& command_line) {
    command_line.flag("--device", "D", device, "auto (default), cpu, gpu, gpu:N, or gpu: and part of a name");
    command_line.flag("--precision", "P", precision,
                      "auto (default: tf32 on a GPU that has it, or else fp32), fp32, tf32, bf16 or bf16-storage");
    command_line.flag("--threads", "N", threads, "compute threads (default: all the cores)");
    command_line.flag("--loader-threads", "N", loader_threads, "threads that read samples; 0 for none");
    command_line.toggle("--keep-on-device", keep_on_device, "holds the samples on the GPU, and augments them there");
    command_line.flag("--replicas", "N", replicas,
                      "copies of the model that share each batch: on the cores, or one on each GPU");
    command_line.flag("--seed", "N", seed, "decides the first weights and the order of the samples (default: 1)");
    command_line.flag("--out", "FILE", out, "where to save the trained model");
    command_line.flag("--onnx", "FILE", onnx, "where to export it");
    command_line.flag("--checkpoint", "DIR", checkpoint, "saves the run there, and resumes it from there");
    command_line.flag("--checkpoint-steps", "N", checkpoint_steps,
                      "saves every N steps too, beside each epoch and ten minutes");
    command_line.flag("--report", "FILE", report, "keeps an HTML page about the run up to date");
    command_line.action(
        "--strict", [] { millrace::set_warning_handler(millrace::throw_warning); }, "turns warnings into errors");
  }

  /// The callbacks that the flags ask for. The report shows predictions for some of `samples`.
  auto callbacks(const auto& samples) const {
    namespace mr = millrace;
    const auto when = [](bool wanted, auto callback) {
      return wanted ? std::optional(std::move(callback)) : std::nullopt;
    };
    return std::tuple(when(!checkpoint.empty(), mr::checkpoint_to(checkpoint, {checkpoint_steps})),
                      when(!checkpoint.empty(), mr::stop_on_signal()),
                      when(!report.empty(), mr::report_to(report, samples)));
  }

  auto parallel() const { return with_best_link(millrace::replicas(replicas)); }

  /// Saves and exports a model whose inputs have the types `Stored`, unless its run was interrupted.
  template <class... Stored>
  void finish(const auto& model, const millrace::History& history, const millrace::OnnxOptions& options = {}) const {
    if (history.interrupted)
      throw millrace::Error(history.stop_reason + "; the same command carries on from " + checkpoint);
    if (!out.empty()) millrace::save(model, out);
    if (!onnx.empty()) millrace::save_onnx<Stored...>(model, onnx, options);
  }

  /// Calls `program(backend)` on the device that the flags ask for.
  void on_device(const auto& program) const {
    for (const std::string& file : {out, onnx, report}) {  // better now than after the training
      if (file.empty() || is_directory(std::filesystem::absolute(file).parent_path())) continue;
      throw millrace::FileError(file, "cannot save there: its folder does not exist");
    }
    if (std::filesystem::is_directory(out)) throw millrace::FileError(out, "cannot save there: it is a folder");
    if (checkpoint_steps != 0 && checkpoint.empty()) throw millrace::Error("--checkpoint-steps needs --checkpoint DIR");
    with_any_device(device, {millrace::precision_named(precision), threads}, program);
  }

  std::string device = "auto";
  std::string precision = "auto";
  int threads = 0;
  std::optional<int> loader_threads;
  bool keep_on_device = false;
  int replicas = 1;
  std::uint64_t seed = 1;
  std::string out;
  std::string onnx;
  std::string checkpoint;
  int checkpoint_steps = 0;
  std::string report;
};

}  // namespace example
