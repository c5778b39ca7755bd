#pragma once

#include <bit>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <millrace/core/checksum.hpp>
#include <millrace/core/names.hpp>
#include <millrace/core/os/files.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/train/run.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

namespace detail {

/// TensorFlow's `Event` messages, each framed by its length and two checksums.
class EventFile {
 public:
  /// Tells TensorBoard to discard earlier files' events after the step `last_kept`, because a resumed
  /// run repeats those steps.
  EventFile(const std::filesystem::path& folder, Index last_kept)
      : path_(folder / text("events.out.tfevents.", fixed(now(), 6), ".millrace")), file_(os::create_file(path_)) {
    if (!file_) fail_file(path_, "cannot write it: ", os::last_error());
    write(0, file_version, "brain.Event:2");
    std::string started;
    protozero::pbf_writer(started).add_enum(1, 1);
    write(last_kept + 1, session_log, started);
  }

  void add(Index step, std::string_view prefix, const std::vector<NamedValue>& scalars) {
    std::string values;
    protozero::pbf_writer list(values);
    for (const auto& [name, value] : scalars) {
      protozero::pbf_writer entry(list, 1);
      entry.add_string(1, text(prefix, as_utf8(name)));
      entry.add_float(2, static_cast<float>(value));
    }
    write(step, summary, values);
  }

 private:
  static constexpr protozero::pbf_tag_type file_version = 3;
  static constexpr protozero::pbf_tag_type summary = 5;
  static constexpr protozero::pbf_tag_type session_log = 7;

  static double now() {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  }

  void write(Index step, protozero::pbf_tag_type field, const std::string& contents) {
    std::string event;
    protozero::pbf_writer message(event);
    message.add_double(1, now());
    message.add_int64(2, step);
    message.add_bytes(field, contents);
    const std::uint64_t length = event.size();
    bool written = true;
    for (const std::span<const std::byte> part :
         {std::as_bytes(std::span(&length, 1)), std::as_bytes(std::span(event))}) {
      const std::uint32_t masked = std::rotr(crc32c(part), 15) + 0xA282EAD8U;
      written = written && std::fwrite(part.data(), part.size(), 1, file_.get()) == 1 &&
                std::fwrite(&masked, 4, 1, file_.get()) == 1;
    }
    if (!written || std::fflush(file_.get()) != 0) fail_file(path_, "cannot write it: ", os::last_error());
  }

  std::filesystem::path path_;
  os::File file_;
};

/// The callback that `log_to_tensorboard` makes.
class TensorBoardLog {
 public:
  TensorBoardLog(std::filesystem::path folder, Index every_steps)
      : folder_(std::move(folder)), every_steps_(every_steps) {
    check_option(every_steps > 0, "the steps between events", every_steps, "positive");
  }

  void on_start(const RunState& /*run*/) {
    os::check_can_write(os::made_folder(folder_) / "events");
    file_.reset();
    has_failed_ = false;
  }

  void on_step(const RunState& run) {
    const Index step = run.history.steps;
    const EpochRecord& epoch = run.epoch();
    write(step - 1, [&](EventFile& file) {
      if (step % every_steps_ != 0) return;
      file.add(step, "train/",
               {{"batch_loss", run.batch_loss},
                {"epoch_loss", epoch.loss},
                {"learning_rate", epoch.learning_rate},
                {"samples_per_second", static_cast<double>(epoch.samples) / epoch.seconds},
                {"share_waiting", epoch.seconds_waiting / epoch.seconds}});
    });
  }

  void on_validation(const RunState& run) {
    write(run.history.steps, [&](EventFile& file) {
      file.add(run.history.steps, "validation/", run.history.validations.back().result.measures());
    });
  }

  void on_finish(const RunState& /*run*/) { file_.reset(); }

 private:
  /// A record that is cut short hides all later ones, so the log ends at its first failure.
  void write(Index last_kept, FunctionRef<void(EventFile&)> add_events) {
    if (has_failed_) return;
    try {
      if (!file_) file_ = std::make_shared<EventFile>(folder_, last_kept);
      add_events(*file_);
    } catch (const FileError& error) {
      has_failed_ = true;
      warn("log-not-written", error.what(), "; the training goes on without that log");
    }
  }

  std::filesystem::path folder_;
  Index every_steps_;
  std::shared_ptr<EventFile> file_;
  bool has_failed_ = false;
};

}  // namespace detail

/// A callback that writes the training figures and each validation as TensorBoard scalars.
inline detail::TensorBoardLog log_to_tensorboard(std::filesystem::path folder, Extent every_steps = 10) {
  return {std::move(folder), every_steps};
}

}  // namespace millrace
