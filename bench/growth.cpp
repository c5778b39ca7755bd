// How the time and the memory of a run grow with its number of validations, and with its number of classes.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <millrace/millrace.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "common/command_line.hpp"

namespace mr = millrace;

namespace {

/// One sample of each class, whose names may be listed backwards, so that they must be matched by name.
struct OneOfEach {
  std::size_t size() const { return classes; }

  static mr::Sample<mr::Tensor<float>, int> read(std::size_t index) {
    return {mr::Tensor<float>({1}, static_cast<float>(index % 7)), static_cast<int>(index)};
  }

  std::vector<std::string> class_names() const {
    std::vector<std::string> names(classes);
    for (std::size_t i = 0; i < classes; ++i) names[backwards ? classes - 1 - i : i] = "class " + std::to_string(i);
    return names;
  }

  std::size_t classes;
  bool backwards;
};

/// Each epoch is one step, with a validation, a line of the log and a checkpoint that is due.
void train_and_print(std::size_t classes, int validations, const std::filesystem::path& folder) {
  mr::Model<mr::Input<1>, mr::Dense<mr::dynamic>, mr::Cpu> model({.widths = {classes}}, mr::Cpu({.threads = 1}));
  const auto few = [&](bool backwards) { return OneOfEach{classes, backwards} | mr::subset(0, 2); };
  const mr::History history = mr::train(model, few(false), mr::CrossEntropy{}, mr::SGD{},
                                        {.epochs = validations, .loader_threads = 0, .progress = mr::Progress::silent},
                                        mr::validate_on(few(true)), mr::checkpoint_to(folder),
                                        mr::log_to_csv(folder / "log.csv"), mr::report_to(folder / "report.html"));
  std::ostringstream() << history.validations.back().result.confusion;
}

/// A child process does the work, so that each size has a peak memory of its own.
void measure(std::size_t classes, int validations) {
  const auto folder = std::filesystem::temp_directory_path() / ("millrace-growth-" + std::to_string(::getpid()));
  const pid_t child = ::fork();
  if (child == 0) {
    train_and_print(classes, validations, folder);
    std::_Exit(0);
  }
  int status = 0;
  rusage used{};
  if (::wait4(child, &status, 0, &used) < 0 || status != 0) throw mr::Error("the run failed");
  const auto seconds = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
  };
  std::cout << R"({"classes": )" << classes << R"(, "validations": )" << validations << R"(, "cpu_seconds": )"
            << seconds(used.ru_utime) + seconds(used.ru_stime) << R"(, "peak_mib": )" << used.ru_maxrss / 1024
            << R"(, "checkpoint_bytes": )"
            << file_size(folder / ("step-" + std::to_string(validations) + ".checkpoint")) << R"(, "log_bytes": )"
            << file_size(folder / "log.csv") << "}\n"
            << std::flush;
  remove_all(folder);
}

void run(int count, char** arguments) {
  std::size_t classes = 500;
  int validations = 1000;
  example::CommandLine command_line(
      "Times a run with a log, a report and checkpoints, and again with ten times the validations and with ten times "
      "the classes.");
  command_line.flag("--classes", "N", classes, "the smaller number of classes (default: 500)");
  command_line.flag("--validations", "N", validations, "the smaller number of validations (default: 1000)");
  if (!command_line.parse(count, arguments)) return;
  measure(classes, validations);
  measure(classes, 10 * validations);
  measure(10 * classes, validations);
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
