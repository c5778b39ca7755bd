#include "support/warnings.hpp"

#include <millrace/interop/tensorboard.hpp>
#include <millrace/millrace.hpp>
#include <sstream>

#include "support/replicated.hpp"
#include "support/scratch_folder.hpp"
#include "support/stores.hpp"

namespace run_warning_tests {

using namespace mr;  // NOLINT(*-using-namespace)

namespace {

using Line = Model<Input<1>, Dense<1>, Cpu>;
using Classifier = Model<Input<2>, Dense<2>, Cpu>;

TrainOptions steps_of(Index batch_size, Index epochs = 1) {
  return {.epochs = epochs, .batch_size = batch_size, .progress = Progress::silent};
}

History train_line(auto&&... callbacks) {
  Line model;
  return train(model, test::Numbers{4}, MSE{}, SGD{0.01}, steps_of(2, 3), callbacks...);
}

bool mentions(const std::string& words, const std::string& part) { return words.find(part) != std::string::npos; }

template <class T>
auto pairs_of(std::initializer_list<T> values) {
  return arrays(Tensor<T>({2, 2}, values), std::vector{0, 1});
}

}  // namespace

TEST_CASE("warnings from before and during a run reach its history, its report and the run that resumes it") {
  const test::ScratchFolder folder;
  test::warnings_of([&] {
    train_line();  // which takes the warnings of earlier tests
    detail::warn("early", "<b>.csv has a gap");
    const test::EachStep nag{[](RunState& run) {
      detail::warn("late", "a guess");
      run.stop("paused");
    }};
    const std::vector<Warning> wanted{{"early", "<b>.csv has a gap"}, {"late", "a guess"}};
    CHECK((train_line(nag, checkpoint_to(folder / "run"), report_to(folder / "page.html")).warnings == wanted));
    CHECK(mentions(folder.read("page.html"), "<li>&#60;b&#62;.csv has a gap<li>a guess"));
    CHECK((train_line(checkpoint_to(folder / "run")).warnings == wanted));
    CHECK(train_line().warnings.empty());
  });
}

TEST_CASE("a log or a report that fails during a run is a warning, and the training is kept") {
  struct Unreadable : test::Numbers {
    static Sample<Tensor<float>, int> read(std::size_t /*index*/) { throw std::runtime_error("bad sector"); }
  };
  const test::ScratchFolder folder;
  create_directory(folder / "logs");
  const test::EachStep remove_logs{[&](RunState& /*run*/) { remove_all(folder / "logs"); }};
  const doctest::String warnings = test::warnings_of([&] {
    CHECK(train_line(remove_logs, log_to_csv(folder / "logs/a.csv"), log_to_tensorboard(folder / "logs"),
                     report_to(folder / "page.html", Unreadable{{4}}))
              .steps == 6);
  });
  CHECK(warnings == doctest::Contains("a.csv: cannot write it"));
  CHECK(warnings == doctest::Contains(".millrace: cannot write it"));
  CHECK(warnings == doctest::Contains("page.html: it shows no predictions: bad sector"));
  CHECK(mentions(folder.read("page.html"), "bad sector"));
}

TEST_CASE("a metric states which way is better, a guess is a warning, and an unknown measure is refused at once") {
  const auto kept_step = [](const std::string& name, std::optional<bool> higher_is_better,
                            std::optional<bool> of_watch = {}) {
    Model<Input<1>, Dense<1, NoBias, Zeros>, Cpu> model;  // Its weight, and so its output, goes up by 1 at each step.
    const auto data = arrays(std::vector{1.0F}, std::vector{100.0F});
    const Metric output{
        name, [](Metric::Values values, Metric::Values /*target*/) { return values[0]; }, {}, higher_is_better};
    train(model, data, L1{}, SGD{1}, steps_of(1, 3), restore_best({name, 0, of_watch}),
          validate_on(data, {.metrics = {output}}));
    return model.parameters().read("0.weight")[0];
  };
  CHECK(test::warnings_of([&] {
          CHECK(kept_step("drift", false) == 1);
          CHECK(kept_step("error_free", true) == 3);
          CHECK(kept_step("drift", {}, false) == 1);
        }) == "");
  CHECK_WARNS("\"mape\" does not say which way is better, so lower is guessed", kept_step("mape", {}));
  CHECK_WARNS("so higher is guessed from its name; set its .higher_is_better", kept_step("drift", {}));

  const test::ScratchFolder folder;
  const test::EachStep never{[](RunState& /*run*/) { FAIL("it took a step"); }};
  const auto validation = validate_on(test::Numbers{2}, {.metrics = {rmse()}});
  CHECK_FAILS(Error, "no measure named \"rsme\"; there are loss, rmse",
              train_line(never, stop_early({.watch = {"rsme"}}), validation));
  CHECK_FAILS(Error, "no measure named \"accuracy\"",
              train_line(never, validation, reduce_on_plateau({.watch = {"accuracy"}})));
  CHECK_FAILS(Error, "no measure named \"Loss\"",
              train_line(never, validation, checkpoint_to(folder.path(), {.best = {"Loss"}})));
}

TEST_CASE("a batch norm that gets one sample at a time is a warning that names GroupNorm") {
  const auto train_with = [](const TrainOptions& options, const std::vector<LayerRate>& rates = {}, int count = 1,
                             bool synchronized = false) {
    auto model = test::blot_model(Cpu(), 4);
    model.set_layer_rates(rates);
    train(model, test::Blots{3}, CrossEntropy{}, SGD{}, options, replicas(count, {.synchronize_norms = synchronized}));
  };
  CHECK_WARNS("layer 1, BatchNorm, gets one sample at a time", train_with(steps_of(1)));
  CHECK_WARNS("use GroupNorm", train_with({.batch_size = 2, .progress = Progress::silent, .accumulation = 2}));
  CHECK_WARNS("use GroupNorm", train_with(steps_of(2), {}, 2));
  CHECK_SILENT(train_with(steps_of(2), {}, 2, true));
  CHECK_SILENT(train_with(steps_of(2)));  // Only its last batch has one sample.
  CHECK_SILENT(train_with(steps_of(1), {{"1", 0}, {"7", 0}}));
}

TEST_CASE("inputs on another scale than in training are a warning that names both types, after a load too") {
  const test::ScratchFolder folder;
  const auto given = [&](const auto& data, bool fits_scaling, const auto& sample) {
    Classifier model;
    if (fits_scaling) fit_scaling(model, data);
    train(model, data, CrossEntropy{}, SGD{}, steps_of(2));
    save(model, folder / "model");
    Classifier loaded;
    load(loaded, folder / "model");
    predict(loaded, sample);
  };
  const auto bytes = pairs_of<std::uint8_t>({200, 10, 20, 100});
  const auto shares = pairs_of<float>({0.8F, 0.1F, 0.7F, 0.2F});
  const Tensor<float> raw({2}, {200, 10});
  const Tensor<float> divided({2}, {0.8F, 0.1F});
  CHECK_WARNS("trained on uint8 inputs, divided by 255, but is given float32 of up to 200, divided by 1",
              given(bytes, false, raw));
  CHECK_WARNS("is given uint16", given(bytes, false, Tensor<std::uint16_t>({2}, {200, 10})));
  CHECK_WARNS("is given float32 of up to 0.8, divided by 255", given(bytes, true, divided));
  for (const bool fits_scaling : {false, true})
    CHECK_WARNS("trained on float32", given(shares, fits_scaling, Tensor<std::uint8_t>({2}, {200, 10})));
  CHECK_SILENT(given(bytes, false, divided));
  CHECK_SILENT(given(bytes, true, raw));
  CHECK_SILENT(given(bytes, false, Tensor<std::uint16_t>({2}, {50000, 10})));
  CHECK_SILENT(given(shares, true, Tensor<double>({2}, {0.8, 0.1})));
}

TEST_CASE("an autoencoder whose targets are unscaled bytes is a warning") {
  const Tensor<std::uint8_t> bytes({2, 2}, {200, 10, 20, 100});
  const auto train_on = [&](const auto& targets) {
    Classifier model;
    train(model, arrays(bytes, targets), MSE{}, SGD{}, steps_of(2));
  };
  CHECK_WARNS("the uint8 inputs are divided by 255, but the uint8 targets are used as they are", train_on(bytes));
  CHECK_SILENT(train_on(bytes | cast<float>(1.0 / 255)));
  CHECK_SILENT(train_on(Tensor<std::uint8_t>({2, 2}, {1, 0, 0, 1})));
}

TEST_CASE("a channel that is constant in training, to rounding, is a warning, and can be ignored") {
  const auto data = pairs_of<double>({1, 20, 3, 20 + 4e-15});
  Classifier model;
  CHECK_WARNS("constant in channel(s) 1 (always 20)", fit_scaling(model, data));
  CHECK(model.options().scaling.deviation[1] == 1);
  CHECK_SILENT(fit_scaling(model, data, {.constant_channels = ConstantChannels::center}));
  CHECK(test::error_of(predict(model, Tensor<double>({2}, {3, 22})), predict(model, Tensor<double>({2}, {3, 20}))) >
        0.01);
  CHECK_SILENT(fit_scaling(model, data, {.constant_channels = ConstantChannels::ignore}));
  CHECK(predict(model, Tensor<double>({2}, {3, 22})) == predict(model, Tensor<double>({2}, {3, 20})));
  CHECK_SILENT(fit_scaling(model, pairs_of<double>({1e-19, 1.7e9, 2e-19, 1.7e9 + 1})));
}

TEST_CASE("targets that a float cannot tell apart are a warning") {
  const auto stamps = arrays(std::vector{0.0F, 1.0F}, std::vector{1.7e9, 1.7e9 + 600});
  Model<Input<1>, Sequential<Dense<1>, Rescale>, Cpu> in_float;
  CHECK_WARNS("give the model the tag Fp64", fit_scaling(in_float, stamps));
  Model<Input<1>, Sequential<Dense<1>, Rescale>, Cpu, Fp64> in_double;
  CHECK_SILENT(fit_scaling(in_double, stamps));
}

TEST_CASE("class names and notes in Latin-1 are converted before the first step, and still match their data") {
  const test::ScratchFolder folder;
  const auto data = arrays(Tensor<float>({2, 2}, {1, 0, 0, 1}), std::vector{0, 1}, {"caf\xE9", "th\xE9"});
  const auto swapped = arrays(Tensor<float>({1, 2}), std::vector{0}, {"th\xE9", "caf\xE9"});
  CHECK_WARNS(R"(the class name "caf\xe9" is not UTF-8, so it is read as Windows-1252: "café")", [&] {
    Classifier model({.notes = {{"place", "K\xF6ln"}}});
    train(model, data, CrossEntropy{}, SGD{}, steps_of(2), validate_on(data), checkpoint_to(folder / "run"));
    save(model, folder / "model");
  }());
  Classifier model;
  load(model, folder / "model");
  CHECK((model.class_names() == std::vector<std::string>{"café", "thé"}));
  CHECK(model.options().notes.at("place") == "Köln");
  CHECK(evaluate(model, swapped).confusion.count(1) == 1);
}

TEST_CASE("escape sequences in names do not reach the terminal") {
  struct Named : test::Numbers {
    static std::string name(std::size_t /*index*/) { return "a\x1b]0;title\a.png"; }
  };
  Classifier model({.class_names = {"red\x1b[31m", "plain"}});
  std::ostringstream out;
  const Evaluation result = evaluate(model, pairs_of<float>({1, 0, 0, 1}));
  out << result << result.confusion.per_class_table() << check_datastore(Named{{2}});
  ProgressPrinter(out).print("resuming from \x1b[2J");
  for (const char* shown : {"red\\x1b[31m", "a\\x1b]0;title\\x07.png", "from \\x1b[2J"})
    CHECK(mentions(out.str(), shown));
  CHECK_FALSE(mentions(out.str(), "\x1b"));
}

}  // namespace run_warning_tests
