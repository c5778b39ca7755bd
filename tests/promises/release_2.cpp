// Written against release 2.0, with its public API alone. Do not change it: see README.md.

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <millrace/millrace.hpp>
#include <random>
#include <thread>

namespace release_2 {

namespace mr = millrace;
namespace fs = std::filesystem;

namespace {

using Values = mr::Tensor<double>;
using Names = std::vector<std::string>;

fs::path stored(const char* name) { return fs::path(MILLRACE_FIXTURES) / "../promises/release_2" / name; }

struct Scratch {
  Scratch() { fs::create_directories(path); }
  /// A run adds to its folder, so it gets a copy.
  explicit Scratch(const char* original) { fs::copy(stored(original), path); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { fs::remove_all(path); }

  fs::path write(const char* name, const char* contents) const {
    std::ofstream(path / name, std::ios::binary) << contents;
    return path / name;
  }

  fs::path path = fs::temp_directory_path() / ("millrace promise " + std::to_string(std::random_device()()));
};

/// Keeps the kinds of the warnings, and prints none.
struct Listener {
  Listener() = default;
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { mr::set_warning_handler(previous); }

  Names kinds;
  mr::WarningHandler previous = mr::set_warning_handler([this](const mr::Warning& one) { kinds.push_back(one.kind); });
};

void check_close(const Values& got, const Values& wanted, double tolerance = 1e-6) {
  REQUIRE(got.shape() == wanted.shape());
  for (std::size_t i = 0; i < got.size(); ++i) CHECK(got[i] == doctest::Approx(wanted[i]).epsilon(tolerance));
}

void check_stored(const Values& got, const char* name, double tolerance = 1e-6) {
  INFO(name);
  check_close(got, mr::read_npy<double>(stored(name)), tolerance);
}

/// Whole numbers, which are the same on every processor.
template <class T>
mr::Tensor<T> drawn(const mr::Shape& shape, std::size_t seed, mr::Index most) {
  mr::Random random(seed);
  mr::Tensor<T> values(shape);
  for (T& value : values) value = static_cast<T>(random.integer(0, most));
  return values;
}

// A file names its layers, so each kind that is new is in one of the networks below.

/// A photo and two measurements, with a kind and a weight.
struct Fruit {
  using Input = std::tuple<mr::Tensor<std::uint8_t>, mr::Tensor<std::int16_t>>;
  using Target = std::tuple<int, mr::Tensor<double>>;

  static std::size_t size() { return 12; }
  static Names class_names() { return {"plum", "pêche"}; }

  static mr::Sample<Input, Target> read(std::size_t index) {
    const auto sizes = drawn<std::int16_t>({2}, index, 90);
    return {{drawn<std::uint8_t>({6, 6, 3}, index, 255), sizes},
            {static_cast<int>(index % 2), Values({1}, 100.0 + sizes[0] + sizes[1])}};
  }
};

using Stem = mr::Sequential<mr::Conv2d<4, 3, mr::FanInUniform>, mr::InstanceNorm, mr::SiLU>;
using Gate = mr::Multiply<mr::Identity, mr::Sequential<mr::GlobalAveragePool, mr::Dense<4>, mr::HardSigmoid>>;
using Tower =
    mr::Sequential<Stem, mr::Concat<mr::Conv2d<2, 1>, mr::Conv2d<2, 3>>, mr::HardSwish, Gate,
                   mr::Add<mr::Identity, mr::Sequential<mr::ReLU6, mr::StochasticDepth<0.25>>>, mr::GlobalAveragePool>;
using Tied =
    mr::Sequential<mr::Shared<0, mr::Dense<3, mr::NoBias>>, mr::ELU, mr::Shared<0, mr::Dense<2, mr::Transposed>>>;
using Branches =
    mr::Sequential<mr::Each<Tower, Tied>, mr::Heads<mr::Join, mr::Select<1>>,
                   mr::Each<mr::Dense<mr::dynamic>, mr::Sequential<mr::Softplus, mr::Dense<1>, mr::Rescale>>>;
using Grader = mr::Model<mr::Inputs<mr::Input<mr::dynamic, mr::dynamic, 3>, mr::Input<2>>, Branches, mr::Cpu, mr::Fp64>;

Grader untrained_grader() {
  Grader model({.seed = 1, .input = {6, 6, 3}, .class_names = Fruit::class_names()});
  mr::fit_scaling(model, Fruit{});
  mr::freeze<Stem>(model);
  return model;
}

/// This callback acts before the stored checkpoint, so a resumed run must get the rates and the warning from the file.
struct Thaw {
  static void on_step(auto& run) {
    if (run.history.steps != 2) return;
    mr::set_part_rate<Stem>(run.model, 0.5);
    mr::emit_warning({"thawed", "the stem learns from here on"});
  }
};

mr::History train(Grader& model, const fs::path& folder, mr::Index steps) {
  const Listener quiet;
  return mr::train(model, Fruit{}, mr::losses(mr::CrossEntropy{}, 0.01 * mr::Huber{}),
                   mr::Adam{.learning_rate = 0.02, .epsilon = 1e-4},
                   {.epochs = 3, .batch_size = 4, .max_steps = steps, .progress = mr::Progress::silent},
                   mr::validate_on(Fruit{}, {.metrics = {mr::roc_auc(), mr::on_output(1, mr::r_squared())}}), Thaw{},
                   mr::checkpoint_to(folder, {.keep = 1}));
}

Values outputs_of(Grader& model) {
  const auto [scores, grams] = mr::predict<double>(model, Fruit::read(0).input);
  return {{3}, {scores[0], scores[1], grams[0]}};
}

/// Sequences of ids, of unequal lengths, each with two labels.
struct Sentences {
  static std::size_t size() { return 12; }
  static Names class_names() { return {"starts high", "long"}; }

  static mr::Sample<mr::Tensor<int>, Values> read(std::size_t index) {
    const auto ids = drawn<int>({3 + index % 5, 1}, index, 5);
    return {ids, Values({2}, {ids[0] > 2 ? 1.0 : 0.0, index % 5 > 2 ? 1.0 : 0.0})};
  }
};

using Reader =
    mr::Sequential<mr::Embedding<6, 4>, mr::SinusoidalPositions, mr::LSTM<2, mr::Bidirectional, mr::Stacked<2>>,
                   mr::RMSNorm, mr::SelfAttention<2, mr::NoBias, mr::Dropout<0.1>>, mr::LayerScaleWith<0.5>,
                   mr::GRU<3, mr::LastStep>, mr::LayerNormWith<1e-3, mr::NoBias>, mr::Dense<mr::dynamic>>;
using Tagger = mr::Model<mr::Input<mr::dynamic, 1>, Reader, mr::Cpu, mr::Fp64>;

Tagger untrained_tagger() { return Tagger({.seed = 1, .class_names = Sentences::class_names()}); }

struct FinishAt {
  mr::Index step;
  void on_step(mr::RunState& run) const {
    if (run.history.steps == step) run.finish("good enough");
  }
};

mr::History train(Tagger& model, const fs::path& folder, mr::Index steps) {
  return mr::train(model, Sentences{}, mr::BinaryCrossEntropy{}, mr::SGD{.learning_rate = 0.1, .momentum = 0.5},
                   {.epochs = 9, .batch_size = 4, .max_steps = steps, .progress = mr::Progress::silent},
                   mr::validate_on(Sentences{}), FinishAt{8}, mr::checkpoint_to(folder, {.keep = 1}));
}

Values outputs_of(Tagger& model) { return mr::predict_all(model, Sentences{}).outputs.at(0).values; }

using Tracker =
    mr::Model<mr::Input<mr::dynamic, 1>, mr::Sequential<mr::GRU<2>, mr::Dense<1, mr::PerStep>>, mr::Cpu, mr::Fp64>;

Values tracked(const fs::path& folder, mr::Index steps) {
  const std::vector series{drawn<double>({7, 1}, 1, 3), drawn<double>({5, 1}, 2, 3)};
  Tracker model({.seed = 1});
  mr::train(model, mr::arrays(series, series), mr::MSE{}, mr::SGD{.learning_rate = 0.05},
            {.epochs = steps, .progress = mr::Progress::silent, .group_by_length = false, .window = 3},
            mr::checkpoint_to(folder, {.keep = 1}));
  return mr::predict<double>(model, series[0]);
}

// These three are stored as they were made, in single precision.
template <class... Tags>
using Writer = mr::Model<mr::Input<mr::dynamic, 1>, mr::GPT<6, 8, 4, 2, 1>, mr::Cpu, Tags...>;
template <class... Tags>
using Viewer = mr::Model<mr::Input<mr::dynamic, mr::dynamic, 3>, mr::ViT<2, 2, 2, 4, 2, 1>, mr::Cpu, Tags...>;
template <class... Tags>
using Segmenter = mr::Model<mr::Input<mr::dynamic, mr::dynamic, mr::dynamic, 1>,
                            mr::Sequential<mr::Conv3d<1, 3, mr::KernelDepth<1>, mr::Stride<1, 2, 2>>,
                                           mr::UNet3d<1, 1, 2>, mr::Upsample<2, mr::Trilinear, mr::DepthFactor<1>>>,
                            mr::Cpu, Tags...>;

mr::Tensor<int> passage() { return drawn<int>({5, 1}, 1, 5); }
mr::Tensor<std::uint8_t> photo() { return drawn<std::uint8_t>({6, 6, 3}, 0, 255); }
mr::Tensor<std::uint8_t> scan() { return drawn<std::uint8_t>({4, 8, 4, 1}, 0, 255); }

}  // namespace

#if defined(MILLRACE_COMPILED)  // Header-only, the models in single precision would take long to compile.
// NOLINTNEXTLINE(concurrency-mt-unsafe)
TEST_CASE("2.0: its files are stored" * doctest::skip(std::getenv("MILLRACE_STORE_PROMISES") == nullptr)) {
  REQUIRE(fs::create_directories(stored("")));
  const Scratch scratch;
  mr::pack(Fruit{}, stored("tuples.pack"));
  Grader grader = untrained_grader();
  train(grader, stored("branches"), 5);
  grader = untrained_grader();
  train(grader, scratch.path, 9);
  mr::save(grader, stored("branches.safetensors"));
  mr::write_npy(outputs_of(grader), stored("branches.npy"));

  Tagger tagger = untrained_tagger();
  train(tagger, stored("sequences"), 3);
  tagger = untrained_tagger();
  train(tagger, stored("finished"), 99);
  mr::save(tagger, stored("sequences.safetensors"));
  mr::write_npy(outputs_of(tagger), stored("sequences.npy"));

  tracked(stored("windows"), 2);
  mr::write_npy(tracked(scratch.path / "windows", 4), stored("windows.npy"));

  const auto store = [](auto model, const auto& input, const char* name) {
    mr::write_npy(mr::predict(model, input), stored(name) += ".npy");
    mr::save(model, stored(name) += ".safetensors");
  };
  store(Writer<>({.seed = 1}), passage(), "gpt");
  store(Viewer<>({.seed = 1}), photo(), "vit");
  store(Segmenter<>({.seed = 1}), scan(), "volumes");
}
#endif

TEST_CASE("2.0: its pack of tuples opens whole") {
  const mr::Pack<Fruit::Input, Fruit::Target> pack(stored("tuples.pack"));
  REQUIRE(pack.size() == Fruit::size());
  CHECK(pack.class_names() == Fruit::class_names());
  for (std::size_t i = 0; i < pack.size(); ++i)
    CHECK((pack.read(i).input == Fruit::read(i).input && pack.read(i).target == Fruit::read(i).target));
}

TEST_CASE("2.0: its model with several inputs and outputs loads whole, and in part") {
  Grader model;
  mr::load(model, stored("branches.safetensors"));
  check_stored(outputs_of(model), "branches.npy");
  CHECK((model.class_names() == Fruit::class_names() && model.input_shape(1) == mr::Shape{2}));
  const mr::TensorFile file(stored("branches.safetensors"));
  CHECK(file.read<double>("0.0.0.weight") == model.parameters().read("0.0.0.weight"));

  mr::Model<mr::Input<6, 6, 3>, Stem, mr::Cpu, mr::Fp64, mr::InferenceOnly> stem({.fusions = mr::Fusions::none()});
  mr::load_part<Stem>(stem, stored("branches.safetensors"));
  check_close(mr::predict<double>(stem, photo()), mr::activations<double>(model, Fruit::read(0).input, "0.0.2"));

  const Listener listener;  // The file says that the photos were bytes, and this one is from 0 to 1.
  mr::predict(model, std::tuple(drawn<float>({6, 6, 3}, 0, 1), drawn<std::int16_t>({2}, 0, 90)));
  CHECK(listener.kinds == Names{"input-type"});
}

TEST_CASE("2.0: its models of sequences, patches and volumes load whole") {
  Tagger tagger;
  mr::load(tagger, stored("sequences.safetensors"));
  check_stored(outputs_of(tagger), "sequences.npy");
  CHECK(mr::predict_all(tagger, Sentences{}).outputs.at(0).kind == mr::PredictionKind::labels);

  Writer<mr::Fp64> writer;
  mr::load(writer, stored("gpt.safetensors"));
  mr::StreamingPredictor live(writer);
  std::vector<double> scores;
  for (const int id : passage()) std::ranges::copy(live.step(id), std::back_inserter(scores));
  check_stored(Values({5, 6}, scores), "gpt.npy", 1e-5);

  Viewer<mr::Fp64> viewer;
  mr::load(viewer, stored("vit.safetensors"));
  const mr::ModelSnapshot snapshot(viewer);
  Values served;
  std::thread([&served, own = snapshot]() mutable { served = mr::predict<double>(own, photo()); }).join();
  check_stored(served, "vit.npy", 1e-4);

  Segmenter<mr::Fp64> segmenter;
  mr::load(segmenter, stored("volumes.safetensors"));
  check_stored(mr::predict<double>(segmenter, scan()), "volumes.npy", 1e-4);
}

TEST_CASE("2.0: a checkpoint resumes with its layers' rates, its missed updates and its warnings") {
  const Scratch folder("branches");
  Grader model = untrained_grader();
  const mr::History history = train(model, folder.path, 9);
  check_stored(outputs_of(model), "branches.npy");
  CHECK(std::ranges::count(history.warnings, "thawed", &mr::Warning::kind) == 1);
  CHECK(history.validations.at(0).result.has("r2_1"));
  model = untrained_grader();
  CHECK_THROWS_AS(train(model, Scratch("branches").path, 4), mr::FileError);  // so it does not start afresh
}

TEST_CASE("2.0: checkpoints of sequences resume, and one of a finished run takes no step") {
  Tagger model = untrained_tagger();
  CHECK_THROWS_AS(train(model, Scratch("sequences").path, 2), mr::FileError);
  model = untrained_tagger();
  CHECK(train(model, Scratch("sequences").path, 3).validations.at(0).result.labels.at(1).count() == 4);
  for (const char* name : {"sequences", "finished"}) {
    model = untrained_tagger();
    const mr::History history = train(model, Scratch(name).path, 99);
    check_stored(outputs_of(model), "sequences.npy");
    CHECK((history.steps == 8 && history.stop_reason == "good enough"));
  }
}

TEST_CASE("2.0: a checkpoint of a run in windows resumes") {
  const Scratch folder("windows");
  CHECK_THROWS_AS(tracked(folder.path, 1), mr::FileError);
  check_stored(tracked(folder.path, 4), "windows.npy");
}

TEST_CASE("2.0: looking inside a model") {
  Grader model;
  mr::load(model, stored("branches.safetensors"));
  Fruit::Input sample = Fruit::read(0).input;
  const mr::Tensor<float> heat = mr::grad_cam(model, sample, {.score = {.label = 1}, .layer = "0.0.2"});
  CHECK(mr::overlay(photo(), heat).shape() == photo().shape());
  CHECK(mr::occlusion_map(model, sample, {.size = 2, .stride = 2}).shape() == heat.shape());

  const double slope = mr::input_gradient<double>(model, sample, {.output = 1, .input = 1})[0];
  const double before = mr::predict<double>(model, sample)[1][0];
  ++std::get<1>(sample)[0];
  CHECK(mr::predict<double>(model, sample)[1][0] - before == doctest::Approx(slope).scale(0).epsilon(0.1));
}

TEST_CASE("2.0: tables, texts and warnings") {
  const Scratch folder;
  const mr::SequenceTable walks(folder.write("walks.csv", "id;x;kind\na;1,5;run\nb;2;walk\na;3;run\n"), "id",
                                {.csv = {.decimal = ','}, .interleaved = true});
  CHECK(walks.steps<double>({"x"}).read(0) == Values({2, 1}, {1.5, 3}));
  CHECK(walks.classes("kind").read(1) == 1);

  folder.write("one.txt", "ča\r\n");
  const mr::FileTable table(folder.write("list.csv", "file,size,tags\none,7,b;c\n"), "file", {.extensions = ".txt"});
  const auto texts = table.files([](const fs::path& file) { return mr::read_characters(file, "UTF-8").ids; });
  const auto [ids, size] = mr::zip(texts, table.numbers<double>({"size"})).read(0);
  CHECK((ids[0] == 2 && ids.size() == 3 && size[0] == 7));
  CHECK(table.label_lists("tags", ';', {"a", "b", "c"}).read(0) == mr::Tensor<float>({3}, {0, 1, 1}));

  const Listener listener;
  const fs::path log = folder.write("log.csv", "A log\nname,x\nfirst,?\nsecond,4\nTotal,4\n");
  CHECK(mr::read_csv(log, {.columns = {"x"}, .allow_missing = true, .header_line = 2, .missing = {"?"}})[1] == 4);
  CHECK(listener.kinds == Names{"csv-totals"});
  mr::set_warning_handler(mr::throw_warning);
  CHECK_THROWS_AS(mr::emit_warning({"own", folder.path.string()}), mr::WarningError);
}

TEST_CASE("2.0: views, transforms and measures") {
  const mr::Tensor<float> ramp({5, 1}, {0, 1, 2, 3, 4});
  const auto windows = mr::items(std::vector{ramp}) | mr::sliding_windows(3, {.stride = 2});
  CHECK(windows.read(1) == mr::Tensor<float>({3, 1}, {2, 3, 4}));
  CHECK(mr::slice(mr::pad_sequences(std::vector{ramp, windows.read(0)}), 1) == windows.read(0));
  CHECK((ramp | mr::intensity_window(1, 3))[2] == doctest::Approx(0.5));
  CHECK((ramp | mr::standardize())[2] == doctest::Approx(0));
  CHECK((scan() | mr::resample_spacing({2, 1, 1}, {1, 2, 1}) | mr::center_crop(6, 4, 2)).shape() ==
        mr::Shape{6, 4, 2, 1});

  const std::vector<double> scores{0.1, 0.4, 0.35, 0.8};
  const std::vector<double> truth{0, 0, 1, 1};
  CHECK(mr::roc_curve(scores, truth).area == doctest::Approx(0.75));
  CHECK(mr::precision_recall_curve(scores, truth).area == doctest::Approx(5.0 / 6));
  mr::CaseDice dice(Names{"background", "liver"});
  dice.add("first", mr::Tensor<int>({1, 3}, {0, 1, 1}), mr::Tensor<int>({1, 3}, {0, 1, 0}));
  CHECK(dice.mean() == doctest::Approx(2.0 / 3));
}

}  // namespace release_2
