// Augmentation on the card, beside the loader's.

#include <millrace/millrace.hpp>

#include "cuda/backend.hpp"
#include "support/every_layer.hpp"
#include "support/scratch_folder.hpp"
#include "support/warnings.hpp"

namespace feed_tests {

using namespace mr;  // NOLINT(*-using-namespace): these tests are chains of views

namespace {

/// Noise of any shapes. Sample `i` is `i % 3` times `growth` larger along each axis but the channels. A target has the
/// input's pixels `target_scale` times along each side, or is one number if that is 0.
template <class In, class Target>
struct Noise {
  Shape shape;
  Index growth = 0;
  Index target_scale = 1;
  std::vector<std::string> names{};

  static std::size_t size() { return 10; }
  std::vector<std::string> class_names() const { return names; }

  Sample<Tensor<In>, Tensor<Target>> read(std::size_t index) const {
    Shape input = shape;
    Shape target = target_scale > 0 ? Shape{} : Shape{1};
    for (Index axis = 0; axis + 1 < input.rank(); ++axis) {
      input[axis] += growth * static_cast<Index>(index % 3);
      if (target_scale > 0) target.push_back(target_scale * input[axis]);
    }
    Sample sample{Tensor<In>(input), Tensor<Target>(target)};
    Random random(index);
    for (In& value : sample.input) value = static_cast<In>(random.uniform(0, std::is_integral_v<In> ? 256 : 1));
    for (Target& value : sample.target) value = static_cast<Target>(random.uniform(0, 3));
    return sample;
  }
};

using Masked = Noise<std::uint8_t, std::int16_t>;
using Reals = Noise<float, float>;

/// Moves scaled bytes to both sides of zero.
struct Centre {
  static std::string name() { return "Centre"; }
  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return x - V(0.35);
  }
  template <class V>
  MILLRACE_PORTABLE static V slope(const V& /*x*/) {
    return V(1);
  }
};

/// The largest differences between the card's batches and the loader's, in stored units.
struct Differences {
  double inputs = 0;
  double targets = 0;
};

template <class In, class D>
Differences differences_for(const D& data, const TrainOptions& options) {
  const auto largest = [](const Tensor<float>& ours, const auto& theirs) {
    REQUIRE(ours.size() == theirs.size());
    double most = 0;
    for (std::size_t i = 0; i < ours.size(); ++i) {
      const double difference = std::abs(static_cast<double>(ours[i]) - static_cast<double>(theirs[i]));
      most = std::max(most, std::isnan(difference) ? HUGE_VAL : difference);
    }
    return most;
  };
  const LoaderOptions loading{.batch_size = 4, .threads = 0, .seed = 5};
  Model<In, Rescale, Gpu> model({.input = read_item(data, 0).input.shape(), .scaling = {.divisor = 1}});
  Criterion criterion(model, MSE{});
  const detail::Erased<D> erased(data);
  const auto feed = detail::feed_for<MSE>(model, data, erased, options);
  feed->start(model, criterion, loading);

  Differences found;
  Loader loader(data, loading);
  detail::BatchSource lighter(feed->loaded(), loading);
  for (const Index epoch : {0, 1, 2}) {
    lighter.start_epoch(epoch);
    for (const auto& wanted : loader.epoch(epoch)) {
      const auto batch = feed->prepare(*lighter.next(), {loading.seed.value, epoch});
      batch.write_targets();
      const Tensor<float> inputs = download(model.backend(), batch.forward(model)[0]);
      const auto targets =
          download<float>(model.backend(), {static_cast<const float*>(batch.targets[0].data), batch.targets[0].shape});
      REQUIRE(inputs.shape() == wanted.inputs.shape());
      REQUIRE(targets.shape() == wanted.targets.shape());
      found = {std::max(found.inputs, largest(inputs, wanted.inputs)),
               std::max(found.targets, largest(targets, wanted.targets))};
    }
  }
  return found;
}

using Image = Input<dynamic, dynamic, dynamic>;
const TrainOptions kept{.keep_on_device = true};
const TrainOptions uploaded{.augment_on_device = true};

AugmentOptions random_changes(Random& random) {
  const auto some = [&](double most) { return random.chance(0.6) ? most : 0; };
  return {.flip_x = random.chance(0.5),
          .flip_y = random.chance(0.5),
          .quarter_turns = random.chance(0.5),
          .rotation = some(40),
          .scale = {1 - some(0.3), 1},
          .shear = some(10),
          .translation = some(0.2),
          .fill = {77},
          .interpolation = random.chance(0.8) ? Interpolation::bilinear : Interpolation::nearest,
          .brightness = some(0.2),
          .contrast = some(0.2),
          .saturation = some(0.2),
          .hue = some(15),
          .noise = some(0.05),
          .cutout = some(0.3),
          .alpha = random.chance(0.5)};
}

template <class B = Gpu>
using Segmenter = Model<Input<8, 8, 3>, Sequential<Conv2d<4, 3>, ReLU, Conv2d<3, 1>>, B>;

TrainOptions with_short_run(TrainOptions options) {
  options.epochs = 3;
  options.batch_size = 4;
  options.progress = Progress::silent;
  return options;
}

}  // namespace

TEST_CASE("the card augments images to one grey level of the loader, and masks exactly") {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    Random random(seed);
    const auto chain = Masked{{9, 13, random.integer(1, 4)}, 2} | pad(2, {30, 1}) |
                       random_crop(15, 15, {.pad = true, .fill = {200, 2}}) | augment(random_changes(random)) |
                       center_crop(12, 17, {.pad = true, .fill = {5}});
    for (const TrainOptions& options : {kept, uploaded}) {
      const Differences found = differences_for<Image>(chain, options);
      CHECK_MESSAGE(found.inputs <= 1, "seed ", seed);
      CHECK_MESSAGE(found.targets == 0, "seed ", seed);
    }
  }
}

TEST_CASE("the card takes patches, signals and real targets, through views that pick samples") {
  const auto changes =
      augment({.flip_x = true, .scale = {0.8, 1.2}, .translation = 0.1, .fill = {0.5}, .contrast = 0.3, .noise = 0.1});
  const auto check_close = [](const Differences& found) { CHECK(std::max(found.inputs, found.targets) < 1e-4); };
  const auto patches = random_patches(8, 8, {.per_image = 3, .pad = true});
  for (const TrainOptions& options : {kept, uploaded}) {
    check_close(
        differences_for<Image>(Reals{{6, 11, 2}, 3} | patches | augment({.rotation = 30, .warp_share = 0.6}), options));
    check_close(
        differences_for<Input<dynamic, dynamic>>(Reals{{90, 5}, 7} | random_crop(70) | changes | shuffle(), options));
    const auto masks = augment({.fill = {0.5}, .time_mask = 0.3, .frequency_mask = 0.5});
    check_close(
        differences_for<Input<dynamic, dynamic>>(Reals{{90, 5}, 7} | random_crop(70) | masks | shuffle(), options));
  }
  CHECK(differences_for<Image>(Reals{{6, 11, 2}, 3, 2} | patches, kept).targets == 0);

  const auto balanced = test::tinted_images(9) | balance_classes();
  const auto trained = [&](const TrainOptions& options) {
    Model<Input<24, 28, 3>, Sequential<GlobalAveragePool, Dense<3>>, Gpu> model;
    train(model, balanced, CrossEntropy{}, SGD{}, with_short_run(options));
    return test::state_of(model);
  };
  CHECK((trained(kept) == trained({})));
  CHECK(differences_for<Image>(balanced | changes | subset(2, 8), kept).inputs <= 1);
}

TEST_CASE("the card agrees with the loader on ties, and far into a long signal") {
  const auto halving = augment({.flip_x = true,
                                .flip_y = true,
                                .quarter_turns = true,
                                .scale = {0.5, 0.5},
                                .interpolation = Interpolation::nearest});
  const Differences tied = differences_for<Image>(Masked{{16, 16, 1}} | halving, kept);
  CHECK(tied.inputs == 0);
  CHECK(tied.targets == 0);
  const auto stretched = Reals{{20'000, 1}, 0, 0} | augment({.flip_x = true, .scale = {0.8, 1.2}, .translation = 0.1});
  CHECK(differences_for<Input<dynamic, dynamic>>(stretched | subset(0, 2), kept).inputs < 1e-4);
}

TEST_CASE("the card scales each element of an augmented vector by its own mean and deviation") {
  const auto rows = Reals{{4}, 0, 0} | pad(1, {0.5}) | augment({.noise = 0.01}) | random_crop(7, {.pad = true});
  const auto loss_with = [&](const TrainOptions& options) {
    Model<Input<7>, Dense<1>, Gpu> model(
        {.scaling = {.mean = {9, 8, 7, 6, 5, 4, 3}, .deviation = {1, 2, 3, 4, 5, 6, 7}}});
    return train(model, rows, MSE{}, SGD{0.001}, with_short_run(options)).epochs.back().loss;
  };
  CHECK(loss_with(kept) == doctest::Approx(loss_with({})).epsilon(1e-5));
  CHECK(loss_with(uploaded) == doctest::Approx(loss_with({})).epsilon(1e-5));
}

TEST_CASE("keep_on_device warns of draws that a datastore's type does not show, and is not advised for them") {
  struct Drawing {
    static std::size_t size() { return 4; }
    static Sample<Tensor<float>, float> read(std::size_t /*index*/, const ReadContext& context = {}) {
      return {Tensor<float>({2}, static_cast<float>(context.random().normal())), 0};
    }
  };
  Model<Input<2>, Dense<1>, Gpu> model;
  CHECK_WARNS("sample 0 differs each time", train(model, Drawing{}, MSE{}, SGD{}, with_short_run(kept)));
  CHECK(detail::device_room_for(Drawing{} | shuffle()).obstacle == "a sample differs each time that it is read");
}

TEST_CASE("a run with exact steps on the card gives the loader's bytes, with accumulation and across a stop") {
  const auto chain = Masked{{9, 10, 3}, 1, 1, {"c", "a", "b"}} |
                     random_patches(12, 12, {.per_image = 2, .pad = true, .fill = {0, 2}}) |
                     augment({.flip_x = true, .quarter_turns = true, .cutout = 0.3}) | random_crop(8, 8);
  const auto run = [&](TrainOptions options, auto&&... callbacks) {
    Segmenter<> model({.class_names = {"a", "b", "c"}, .scaling = {.mean = {0.4, 0.5, 0.6}, .deviation = {0.2}}});
    train(model, chain, CrossEntropy{.ignore_label = 2}, SGD{0.1}, with_short_run(std::move(options)), callbacks...);
    return test::state_of(model);
  };
  for (const Index parts : {1, 3}) {
    const auto wanted = run({.accumulation = parts});
    CHECK((run({.keep_on_device = true, .accumulation = parts}) == wanted));
    CHECK((run({.accumulation = parts, .augment_on_device = true}) == wanted));
    const test::ScratchFolder folder;
    run({.max_steps = 7, .keep_on_device = true, .accumulation = parts}, checkpoint_to(folder / "run"));
    CHECK((run({.keep_on_device = true, .accumulation = parts}, checkpoint_to(folder / "run")) == wanted));
  }
}

TEST_CASE("the card's augmentation gives the loader's errors and warnings") {
  for (const TrainOptions& options : {kept, uploaded}) {
    const auto run = [&](const auto& data) {
      Segmenter<> model;
      train(model, data, CrossEntropy{}, SGD{}, with_short_run(options));
    };
    const Masked plain{{8, 8, 3}};
    const auto turn = [](const Border& fill) { return augment({.rotation = 30, .fill = fill}); };
    CHECK_SILENT(run(plain | turn({})));
    CHECK_WARNS("the fill value 300 is clipped", run(plain | turn({300})));
    CHECK_FAILS(DataError, "its border has the label 7, which is not one of the network's 3",
                run(plain | turn({0, 7})));
    CHECK_FAILS(DataError, "a mask of uint8 cannot hold their label",
                run(Noise<std::uint8_t, std::uint8_t>{{8, 8, 3}} | turn({})));

    const auto spoiled = plain | transform([](auto sample) {
                           sample.target[5] = 3;
                           return sample;
                         });
    CHECK_FAILS(DataError, "which is not one of the network's 3", run(spoiled | turn({})));
  }
  Segmenter<> model;
  const auto ragged = Masked{{8, 8, 3}, 1} | augment({.flip_x = true}) | center_crop(8, 8);
  CHECK_FAILS(DataError, "as augment_on_device reads it, before augment",
              train(model, ragged, CrossEntropy{}, SGD{}, with_short_run(uploaded)));
}

TEST_CASE("a step that cannot move to the card is named, with the reason") {
  const auto refusal = [](const auto& data, const TrainOptions& options) {
    return test::failure_of<DataError>([&] { detail::check_feed<std::remove_cvref_t<decltype(data)>>(options); });
  };
  const Masked plain{{8, 8, 3}};
  const auto flip = augment({.flip_x = true});
  const auto own = transform([](auto sample, Random& /*random*/) { return sample; });
  using doctest::Contains;
  CHECK(refusal(plain | own, kept) == Contains("a transform of your own draws random numbers"));
  CHECK(refusal(plain | random_resized_crop(4, 4) | flip, kept) ==
        Contains("random_resized_crop draws random numbers, and runs only on the host. augment_on_device would"));
  CHECK(refusal(plain | flip | resize(4, 4), kept) ==
        Contains("resize runs only on the host, and comes after a random step"));
  CHECK(refusal(plain | flip | serial(), kept) == Contains("serial runs only on the host"));
  CHECK(refusal(plain | flip | concatenate(plain), kept) == Contains("concatenate runs only on the host"));
  CHECK(refusal(plain | flip | flip, kept) == Contains("a second augment"));
  CHECK(refusal(plain | random_crop(7, 7) | pad(1) | pad(1) | pad(1), kept) == Contains("a fourth crop or padding"));
  CHECK(refusal(plain | flip | own, uploaded) == Contains("a transform of your own"));
  CHECK(refusal(plain | random_crop(4, 4), uploaded) == Contains("has no augment at its end"));
  CHECK(differences_for<Image>(plain | own | flip | flip, uploaded).inputs == 0);
}

TEST_CASE("an evaluation that counts on the card equals the CPU's") {
  const auto check_like_cpu = [](auto on_cpu, const auto& data, const auto& loss) {
    typename decltype(on_cpu)::template On<Gpu> on_card;
    const Evaluation ours = evaluate(on_card, data, loss, {.batch_size = 3});
    const Evaluation theirs = evaluate(on_cpu, data, loss, {.batch_size = 3});
    CHECK(ours.samples == theirs.samples);
    CHECK(ours.loss == doctest::Approx(theirs.loss).epsilon(1e-5));
    CHECK(ours.accuracy == theirs.accuracy);
    CHECK(ours.confusion.total() == theirs.confusion.total());
    for (const auto& [actual, predicted, count] : theirs.confusion.counts())
      CHECK(ours.confusion(actual, predicted) == count);
  };
  check_like_cpu(Segmenter<Cpu>(), Masked{{8, 8, 3}}, CrossEntropy{.ignore_label = 1});
  const auto binary = Masked{{220, 220, 1}} | transform([](auto sample) {
                        for (auto& label : sample.target) label = label > 0 ? 1 : 0;
                        return sample;
                      });
  using Shifted = Model<Input<220, 220, 1>, Sequential<Elementwise<Centre>>, Cpu>;
  check_like_cpu(Shifted(), binary | subset(0, 4), BinaryCrossEntropy{});
  check_like_cpu(Shifted(), binary | subset(0, 1), MSE{});
}

}  // namespace feed_tests
