#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <millrace/interop.hpp>
#include <millrace/millrace.hpp>
#include <optional>
#include <sstream>
#include <string>
#include <tuple>

#include "command_line.hpp"
#include "devices.hpp"
#include "unused_flags.hpp"

namespace example {

/// A callback that `train` calls only if it is `wanted`.
auto when(bool wanted, auto callback) { return wanted ? std::optional(std::move(callback)) : std::nullopt; }

/// Refuses a file that could not be written, which is better now than after the work.
inline void check_writable(const std::string& file) {
  if (file.empty()) return;
  if (!is_directory(std::filesystem::absolute(file).parent_path()))
    throw millrace::FileError(file, "cannot save there: its folder does not exist");
  if (std::filesystem::is_directory(file)) throw millrace::FileError(file, "cannot save there: it is a folder");
}

inline void check_rate(double learning_rate) {
  if (!std::isfinite(learning_rate) || learning_rate <= 0)
    throw millrace::Error("--learning-rate must be a positive number, such as 0.001");
}

/// What differs between the examples' `TrainingFlags`.
struct Usual {
  double learning_rate = 0;         ///< With 0, the example adds a `--learning-rate` of its own.
  const char* data = "FOLDER";      ///< what `--validate` and `--test` take
  const char* form = "";            ///< the help's words for that
  const char* period = "an epoch";  ///< the time between validations
};

/// The flags that every example that trains has.
struct TrainingFlags {
  TrainingFlags(CommandLine& line, const Usual& usual) : learning_rate(usual.learning_rate) {
    line.group("Device");
    line.flag("--device", "D", device, "auto (default), cpu, gpu, gpu:N, or gpu: and part of a name");
    line.flag("--precision", "P", precision,
              "auto (default: tf32 on a GPU that has it, or else fp32), fp32, tf32, bf16 or bf16-storage");
    line.flag("--threads", "N", threads, "compute threads (default: all the cores)");
    line.group("");
    line.action(
        "--strict", [] { millrace::set_warning_handler(millrace::throw_warning); }, "turns warnings into errors");

    line.group("Training");
    std::ostringstream rate;
    rate << "the highest learning rate of the run (default: " << learning_rate << ')';
    if (learning_rate != 0) line.flag("--learning-rate", "R", learning_rate, rate.str().c_str());
    line.flag("--validate", usual.data, validate, (std::string("the validation set: ") + usual.form).c_str());
    line.flag("--test", usual.data, test, "the test set, in the same form, which --patience never watches");
    line.flag("--patience", "N", patience,
              (std::string("stops after N validations, ") + usual.period +
               " apart, with no lower loss, and keeps the best model")
                  .c_str());
    line.flag("--loader-threads", "N", loader_threads, "threads that read samples; 0 for none");
    line.toggle("--keep-on-device", keep_on_device, "holds the samples on the GPU, and augments them there");
    line.flag("--replicas", "N", replicas,
              "copies of the model that share each batch: on the cores, or one on each GPU");
    line.flag("--seed", "N", seed, "decides the first weights and the order of the samples (default: 1)");
    line.flag("--out", "FILE", out, "where to save the trained model");
    line.flag("--onnx", "FILE", onnx, "where to export it");
    line.flag("--checkpoint", "DIR", checkpoint, "saves the run there, and resumes it from there");
    line.flag("--checkpoint-steps", "N", checkpoint_steps,
              "saves every N steps too, beside each epoch and ten minutes");
    line.flag("--report", "FILE", report, "keeps an HTML page about the run up to date");
  }

  void check(const CommandLine& line) const {
    if (line.has("--learning-rate")) check_rate(learning_rate);
    if (patience.value_or(1) < 1) throw millrace::Error("--patience must be 1 or more");
    for (const std::string& file : {out, onnx, report}) check_writable(file);
    if (checkpoint_steps != 0 && checkpoint.empty()) throw millrace::Error("--checkpoint-steps needs --checkpoint DIR");
  }

  /// Whether a flag asks for validations.
  bool validates() const { return patience || !validate.empty(); }

  /// Adds the flags about loading to an example's own options.
  millrace::TrainOptions with_loading(millrace::TrainOptions options) const {
    options.loader_threads = loader_threads;
    options.keep_on_device = keep_on_device;
    return options;
  }

  auto early_stop() const {
    return when(patience.has_value(), millrace::stop_early({.patience = patience.value_or(0)}));
  }

  /// The callbacks that write checkpoints and the report. The report shows predictions for some of `samples`.
  auto records(const auto& samples) const {
    namespace mr = millrace;
    return std::tuple(when(!checkpoint.empty(), mr::checkpoint_to(checkpoint, {checkpoint_steps})),
                      when(!checkpoint.empty(), mr::stop_on_signal()),
                      when(!report.empty(), mr::report_to(report, samples)));
  }

  /// All the callbacks that the flags ask for.
  auto callbacks(const auto& samples) const { return std::tuple(early_stop(), records(samples)); }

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
    with_any_device(device, {millrace::precision_named(precision), threads}, program);
  }

  std::string device = "auto";
  std::string precision = "auto";
  int threads = 0;
  double learning_rate;
  std::string validate;
  std::string test;
  std::optional<int> patience;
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

/// The `Usual::period` of an example that counts steps and not epochs.
inline constexpr const char* twentieth = "a twentieth of the steps";

inline int twentieth_of(int steps) { return std::max(steps / 20, 1); }

}  // namespace example
