#include <millrace/millrace.hpp>
#include <millrace/train/checkpoint/serialize_history.hpp>
#include <sstream>

#include "support/replicated.hpp"
#include "support/scratch_folder.hpp"
#include "support/stores.hpp"
#include "support/warnings.hpp"

// Logs, histories and messages must not grow faster than the run or its number of classes.
namespace growth_tests {

using namespace mr;  // NOLINT(*-using-namespace)

namespace {

std::vector<std::string> numbered_names(int count) {
  std::vector<std::string> names;
  for (int i = 0; i < count; ++i) names.push_back("class " + std::to_string(i));  // NOLINT(*-inefficient-vector-*)
  return names;
}

/// The bytes that this process has handed to `write` so far.
long bytes_written() {
  std::ifstream counts("/proc/self/io");
  long bytes = 0;
  for (std::string word; counts >> word && word != "wchar:";) {
  }
  counts >> bytes;
  return bytes;
}

History logged_run(Index epochs, const ValidationOptions& validation, auto&&... callbacks) {
  Model<Input<1>, Dense<3>, Cpu> model;
  return train(model, test::Numbers{3}, CrossEntropy{}, SGD{},
               {.epochs = epochs, .batch_size = 1, .loader_threads = 0, .progress = Progress::silent}, callbacks...,
               validate_on(test::Numbers{2}, validation));
}

}  // namespace

TEST_CASE("a CSV log is what write_csv gives at every validation, also as the curve is thinned out") {
  struct Compare {
    const test::ScratchFolder& folder;

    void on_validation(const RunState& run) const {
      if (run.history.validations.size() % 37 > 2) return;
      write_csv(run.history, folder / "whole.csv");
      CHECK((folder.read("log.csv") == folder.read("whole.csv")));
    }
  };
  for (const ValidationOptions& validation : {ValidationOptions{.every_steps = 5}, {.every_epochs = 2}}) {
    const test::ScratchFolder folder;
    const History history = logged_run(360, validation, log_to_csv(folder / "log.csv"), Compare{folder});
    CHECK(history.steps_per_point == 4);
    CHECK(folder.read("log.csv").find("\n1080,360,") != std::string::npos);
  }
}

TEST_CASE("a CSV log writes a few times its own size" * doctest::skip(!std::filesystem::exists("/proc/self/io"))) {
  const test::ScratchFolder folder;
  const long before = bytes_written();
  logged_run(700, {.every_steps = 1}, log_to_csv(folder / "log.csv"));
  CHECK(bytes_written() - before < 8 * std::ssize(folder.read("log.csv")));
}

TEST_CASE("periodic checkpoints are thinned out once the history outweighs the model") {
  struct AtTheEnd {
    static void on_pause(RunState& run) {  // It stands for 10,000 epochs that have gone by.
      if (run.history.steps == 0) run.history.epochs.resize(10'000);
    }
  };
  const test::ScratchFolder folder;
  logged_run(10'010, {}, AtTheEnd{}, checkpoint_to(folder.path(), {.keep = 99}));
  for (int epoch = 10'001; epoch <= 10'010; ++epoch)
    CHECK(exists(folder / detail::text("step-", 3 * (epoch - 10'000), ".checkpoint")) ==
          (epoch % 3 == 0 || epoch == 10'010));
}

TEST_CASE("a long history of many classes keeps the recalls of its latest validations only") {
  Evaluation result{.samples = 2, .accuracy = 0.5, .confusion = ConfusionMatrix(5000)};
  result.confusion.add(0, 0);
  result.confusion.add(0, 1);
  History history;
  while (++history.steps <= 100) {
    history.epochs.push_back({.steps = 1});
    detail::add_validation(history, result);
  }
  detail::NumberTape tape;
  detail::serialize_history(tape, history);
  CHECK(tape.numbers().size() < 30 * 5000);
  for (std::size_t i = 0; i < 100; ++i) {
    const ConfusionMatrix& kept = history.validations[i].result.confusion;
    CHECK(kept.mean_accuracy() == 0.5);
    CHECK(kept.has_recalls() == (i >= 84));
    CHECK(history.epochs[i].validation.value_or(Evaluation{}).confusion.has_recalls() == (i >= 84));
  }
  CHECK(history.validations[84].result.confusion.recall(0) == 0.5);
  CHECK_WARNS("read the recalls in on_validation", history.validations[83].result.confusion.recall(0));
}

TEST_CASE("twenty thousand classes are matched by name, and printed or refused in a few lines") {
  const std::vector<std::string> names = numbered_names(20'000);
  Tensor<int> labels({2}, {0, 19'999});
  detail::ClassMap({names.rbegin(), names.rend()}, names).apply(labels);
  CHECK(labels == Tensor<int>({2}, {19'999, 0}));
  CHECK_FAILS(DataError, "class 19, and 19980 more", detail::ClassMap({"other"}, names));

  std::vector<std::string> changed = names;
  changed[12'345] = "odd one";
  const doctest::String refusal = test::failure_of([&] {
    arrays(std::vector{0.0F}, std::vector{0}, names) | concatenate(arrays(std::vector{0.0F}, std::vector{0}, changed));
  });
  CHECK((refusal == doctest::Contains("class 12344, odd one") && refusal.size() < 1000));

  ConfusionMatrix matrix(20'000, names);
  for (Index label = 0; label < 20'000; ++label) matrix.add(label, (label + 1) % 20'000, label == 777 ? 9 : 1);
  std::ostringstream out;
  out << matrix;
  CHECK(out.str().size() < 4000);
  CHECK(out.str().find("count\nclass 777  class 778      9\n") != std::string::npos);
}

}  // namespace growth_tests
