#include <millrace/millrace.hpp>
#include <millrace/model/model_format.hpp>
#include <millrace/train/checkpoint/serialize_history.hpp>
#include <optional>

#include "support/every_layer.hpp"
#include "support/forked.hpp"
#include "support/scratch_folder.hpp"
#include "support/state_dict.hpp"
#include "support/warnings.hpp"

namespace model_files_tests {

using namespace mr;  // NOLINT(*-using-namespace): these tests are lists of layers

namespace {

using Linear = Model<Input<dynamic>, Dense<dynamic, NoBias>, Cpu>;

/// A model file with a right checksum, and four bytes for a weight that would not fit in any machine's memory.
std::filesystem::path boastful(const std::filesystem::path& file, const std::string& type) {
  std::vector<detail::MetadataEntry> metadata = detail::model_metadata(Linear({.input = {1}, .widths = {1}}));
  for (detail::MetadataEntry& entry : metadata) {
    if (entry.key == "input" || entry.key == "widths") entry.value = "[100000000]";
  }
  const std::string values = "1234";
  detail::write_versioned(file, detail::model_format, detail::model_format_version,
                          {{"0.weight", type, {100'000'000, 100'000'000}, test::bytes_of(values)}}, metadata);
  return file;
}

}  // namespace

TEST_CASE("the limit on a header's length spares a model's notes") {
  const test::ScratchFolder folder;
  const std::size_t length = std::size_t{33} << 20U;
  save(Linear({.input = {1}, .widths = {1}, .notes = {{"log", std::string(length, 'x')}}}), folder / "model");
  Linear model;
  load(model, folder / "model");
  CHECK(model.options().notes.at("log").size() == length);
}

TEST_CASE("a model file that claims more than it holds is refused before the model is made") {
  const test::ScratchFolder folder;
  Linear model;
  CHECK_FAILS(FileError, "it claims 100000000x100000000 values of F32 for 0.weight, but the file holds 4 bytes",
              load(model, boastful(folder / "model", "F32")));
  CHECK_FAILS(FileError, "its tensor 0.weight holds F4", load(model, boastful(folder / "model", "F4")));
  CHECK_FALSE(model.is_built());
}

TEST_CASE("a model file whose options are impossible is named") {
  const test::ScratchFolder folder;
  std::vector<detail::MetadataEntry> metadata = detail::model_metadata(Linear({.input = {1}, .widths = {1}}));
  std::ranges::find(metadata, "widths", &detail::MetadataEntry::key)->value = "[0]";
  detail::write_versioned(folder / "model", detail::model_format, detail::model_format_version, {}, metadata);
  Linear model;
  CHECK_FAILS(FileError, "its options are damaged: a layer's width is 0", load(model, folder / "model"));
}

TEST_CASE("a count in a checkpoint's lists must be a whole number of a sensible size") {
  for (const double value : {std::nan(""), 1e30, 0.5}) {
    Index count = 0;
    CHECK_FAILS(Error, "in the place of a count", detail::NumberTape(std::vector{value})(count));
  }
}

TEST_CASE("a checkpoint whose numbers contradict each other is refused, even with a right checksum") {
  const test::ScratchFolder folder;
  const auto run = [&](Index epochs) {
    Linear model({.input = {2}, .widths = {2}});
    train(model, arrays(test::noise({4, 2}), std::vector{0, 1, 0, 1}), CrossEntropy{}, Adam{},
          {.epochs = epochs, .progress = Progress::silent}, checkpoint_to(folder.path()));
  };
  run(1);
  const detail::SafetensorsFile good(folder / "step-1.checkpoint");
  const auto resume_with = [&](const std::string& name, const std::vector<double>& numbers) {
    std::vector<detail::StoredTensor> tensors = good.tensors();
    *std::ranges::find(tensors, name, &detail::StoredTensor::name) = {
        name, "F64", {numbers.size()}, std::as_bytes(std::span(numbers))};
    detail::write_versioned(good.path(), detail::checkpoint_format, detail::checkpoint_format_version, tensors, {});
    run(2);
  };
  CHECK_FAILS(FileError, "do not fit its steps", resume_with("history", {7, 1, 0, 0, 0}));
  CHECK_FAILS(FileError, "its position is damaged", resume_with("position", {1e30, 0, 1, 1}));
  CHECK_FAILS(FileError, "the shape of its input is damaged", resume_with("input", {1e30}));
  CHECK_FAILS(FileError, "its missed updates are damaged", resume_with("missed updates", {-1}));
}

TEST_CASE("a model with tens of thousands of class names loads") {
  const test::ScratchFolder folder;
  std::vector<std::string> names(50'000);
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = detail::text("\"class\", [{", i, "}] \\");
  save(Linear({.input = {1}, .class_names = names}), folder / "model");
  Linear model;
  load(model, folder / "model");
  CHECK((model.class_names() == names));
}

TEST_CASE("another network's file is named as that, whatever widths the caller has set") {
  const test::ScratchFolder folder;
  save(Model<Input<2>, Dense<3, NoBias>, Cpu>(), folder / "fixed");
  for (const Shape& input : {Shape{}, Shape{2}}) {
    Linear model({.input = input, .widths = {3}});
    CHECK_FAILS(FileError,
                "it is from another network: it has layer 0 Dense(3, no bias) where this model has layer 0 Dense(",
                load(model, folder / "fixed"));
  }
  save(Linear({.input = {2}, .class_names = {"a", "b", "c"}}), folder / "open");
  Model<Input<2>, Sequential<Dense<dynamic, NoBias>, Dense<dynamic, NoBias>, Dense<4>>, Cpu> deeper({.widths = {3, 3}});
  CHECK_FAILS(FileError, "it is from another network: it has no more layers where", load(deeper, folder / "open"));
}

TEST_CASE("load and load_pytorch name another format") {
  const test::ScratchFolder folder;
  Linear model({.input = {1}, .widths = {1}});
  const auto file = folder.write("weights.pth", "PK\3\4" + std::string(26, '\0') + "weights/data.pkl");
  CHECK_FAILS(FileError, "safetensors.torch.save_file", load(model, file));
  CHECK_FAILS(FileError, "safetensors.torch.save_file", load_pytorch(model, file));
}

TEST_CASE("a checkpoint whose header claims too much is passed over with a warning") {
  const test::ScratchFolder folder;
  const auto run = [&](Index epochs) {
    Linear model({.input = {2}, .widths = {2}});
    return train(model, arrays(test::noise({4, 2}), std::vector{0, 1, 0, 1}), CrossEntropy{}, SGD{0.1},
                 {.epochs = epochs, .batch_size = 4, .progress = Progress::silent}, checkpoint_to(folder.path()));
  };
  CHECK_SILENT(run(1));
  folder.write("step-2.checkpoint", test::little(1'000'000'000, 8) + "{}");
  CHECK_WARNS("step-2.checkpoint: it is cut short, inside its header; trying the checkpoint before it", run(2));
}

#if defined(__linux__)
TEST_CASE("a forked child can use a model, and destroy it") {
  std::optional<Linear> model(std::in_place, ModelOptions{.input = {256}, .widths = {256}}, Cpu({.threads = 3}));
  const Tensor<float> batch = test::noise({256, 256});
  const Tensor<float> output = predict_batch(*model, batch);
  CHECK(test::holds_in_child([&] {
    const bool same = predict_batch(*model, batch) == output;
    model.reset();
    return same;
  }));
  CHECK(predict_batch(*model, batch) == output);
}
#endif

}  // namespace model_files_tests
