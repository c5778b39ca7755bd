#include <millrace/millrace.hpp>
#include <numeric>
#include <set>

#include "support/passes.hpp"

// Networks that are put together at run time, from the real layers and combinators.
namespace random_network_tests {

using namespace mr;  // NOLINT(*-using-namespace): these tests are lists of layers

namespace {

/// One layer of a recipe, or with no functions the end of a branch.
struct Step {
  void (*trace)(detail::Trace&) = nullptr;
  detail::ValueId (*lower)(detail::Lowering&, detail::ValueId) = nullptr;
};

/// Stands for the next steps of the recipe that is being read, up to the end of their branch.
struct Branch {
  using Layers = detail::TypeList<>;

  static inline const Step* first = nullptr;
  static inline const Step* next = nullptr;

  static void trace(detail::Trace& trace) {
    while (const auto step = next++->trace) step(trace);
  }

  static detail::ValueId lower(detail::Lowering& list, detail::ValueId value) {
    while (const auto step = next++->lower) value = step(list, value);
    return value;
  }
};

/// A random network on images of 8 channels. Branches keep the shape, so that they can be joined.
class Recipe {
 public:
  explicit Recipe(Random random) : random_(random) {
    add<Conv2d<8, 3>>();
    some_layers(6, 2);
    if (chance(0.5)) {
      add<BatchNorm, ReLU>();
      chance(0.5) ? add<MaxPool<2>>() : add<MaxPool<2, KernelWidth<3>>>();
    }
    add<Flatten, Dense<8>>();
    if (chance(0.5)) add<BatchNorm>();
    add<ReLU, Dense<8>>();
    steps.emplace_back();
  }

  std::vector<Step> steps;
  std::vector<detail::LayerDefinition> layers;

 private:
  template <class Layer>
  void open() {
    steps.push_back({[](detail::Trace& trace) { trace.through<Layer>(); }, &detail::lower_network<Layer>});
  }

  template <class... Layers>
  void add() {
    ((open<Layers>(), layers.push_back(detail::define_layer<double, Cpu, Layers>())), ...);
  }

  bool chance(double probability) { return random_.uniform() < probability; }

  void some_layers(int most, int depth) {
    for (auto count = random_.integer(0, most); count > 0; --count) {
      if (depth > 0 && chance(0.35)) {
        chance(0.5) ? residual(depth - 1) : concatenation(depth - 1);
      } else {
        one_layer();
      }
      if (chance(0.4)) add<BatchNorm>();
      if (chance(0.6)) add<ReLU>();
    }
  }

  void one_layer() {
    constexpr std::array choices{&Recipe::add<Conv2d<8, 3>>,
                                 &Recipe::add<Conv2d<8, 1, NoBias>>,
                                 &Recipe::add<Conv2d<8, 3, Groups<8>>>,
                                 &Recipe::add<ConvTranspose2d<8, 3, Stride<1>>>,
                                 &Recipe::add<MaxPool<3, Stride<1>, Padding<1>>>,
                                 &Recipe::add<AveragePool<3, Stride<1>, Padding<1>>>,
                                 &Recipe::add<GroupNorm<2>>,
                                 &Recipe::add<Dropout<0.2>>,
                                 &Recipe::add<Tanh>};
    (this->*choices[random_.bits() % choices.size()])();
  }

  void residual(int depth) {
    open<Residual<Branch, Branch>>();
    for (const int most : {3, 1}) {
      some_layers(most, depth);
      steps.emplace_back();
    }
    layers.emplace_back();
  }

  void concatenation(int depth) {
    open<ConcatSkip<Branch>>();
    const bool halves = chance(0.6);
    if (halves) chance(0.5) ? add<MaxPool<2>>() : add<AveragePool<2>>();
    some_layers(2, depth);
    if (halves) add<ConvTranspose2d<8, 2>>();
    if (chance(0.5)) add<ReLU>();
    steps.emplace_back();
    layers.emplace_back();
    if (chance(0.3)) add<BatchNorm>();
    add<Conv2d<8, 1>>();
  }

  Random random_;
};

struct RandomModel : detail::ModelCore<double, Cpu> {
  RandomModel(const detail::NetworkDefinition& definition, const ModelOptions& options, const Cpu& cpu)
      : ModelCore(definition, options, cpu) {}
};

detail::NetworkDefinition define(const Recipe& recipe, const Shape& input, bool masks_in_extra_pass) {
  Branch::first = recipe.steps.data();
  return {input,
          0,
          detail::StorageType::f64,
          {true, true, masks_in_extra_pass},
          [](const Shape& shape, Widths widths, detail::TraceLog& log) {
            Branch::next = Branch::first;
            return detail::trace_network<Branch>(shape, widths, log);
          },
          [](detail::Lowering& list, detail::ValueId value) {
            Branch::next = Branch::first;
            return Branch::lower(list, value);
          },
          recipe.layers,
          &detail::make_branch_kernel<double, Cpu>};
}

/// The slope of the output along a random direction of the input, by central differences and by the backward pass.
std::pair<double, double> slopes_of(RandomModel& model, const Tensor<double>& inputs, const Tensor<double>& gradient) {
  constexpr double step = 1e-9;  // so small that it hardly ever crosses a kink
  const auto direction = detail::converted<double>(test::noise(inputs.shape(), 3));
  const auto weighted_output = [&](double distance) {
    Tensor<double> moved = inputs;
    for (std::size_t i = 0; i < moved.size(); ++i) moved[i] += distance * direction[i];
    model.draw_position() = {};
    const auto output =
        download(model.backend(),
                 model.run_forward(detail::view_of(moved), &detail::scale_input<double, double, Cpu>, Mode::training));
    return std::inner_product(output.begin(), output.end(), test::noise(output.shape(), 2).begin(), 0.0);
  };
  return {(weighted_output(step) - weighted_output(-step)) / (2 * step),
          std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0)};
}

}  // namespace

TEST_CASE("random networks give the same results with every fusion, with some, and with none") {
  const Cpu cpu({.threads = 1});
  std::set<std::string> passes;
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const Recipe recipe(random.branch("layers"));
    const auto coin = [&] { return random.uniform() < 0.5; };
    const Shape shape{random.integer(8, 11), random.integer(8, 11), 8};
    const detail::NetworkDefinition definition = define(recipe, shape, coin());
    const auto inputs = detail::converted<double>(test::noise(shape.stacked(3), seed));

    ModelOptions options{.seed = seed, .fusions = Fusions::none()};
    const std::vector<LayerInfo> layers = RandomModel(definition, options, cpu).layers();
    for (int i = 0; i < 2 && coin(); ++i)
      options.layer_rates.push_back({layers[random.bits() % layers.size()].path, 0});
    RandomModel unfused(definition, options, cpu);
    const auto wanted = test::results_of(unfused, inputs);
    const auto [by_differences, by_backward] = slopes_of(unfused, inputs, wanted[1]);
    CHECK_MESSAGE(by_backward == doctest::Approx(by_differences).epsilon(1e-3), "seed ", seed);

    for (const Fusions& fusions : {Fusions{}, Fusions{coin(), coin(), coin(), coin(), coin(), coin(), coin()}}) {
      options.fusions = fusions;
      RandomModel fused(definition, options, cpu);
      const auto got = test::results_of(fused, inputs);
      const OperationList list = fused.operations(Mode::training);
      for (std::size_t i = 0; i < got.size(); ++i)
        REQUIRE_MESSAGE(test::error_of(got[i], wanted[i]) < 1e-9, "seed ", seed, ", result ", i, "\n", list);
      passes.insert(list.fusions.begin(), list.fusions.end());
      for (const std::string& pass : fused.operations().fusions) passes.insert(pass);

      // The parameters' gradients must not depend on whether the input's gradient is wanted.
      fused.draw_position() = {};
      const auto output =
          fused.run_forward(detail::view_of(inputs), &detail::scale_input<double, double, Cpu>, Mode::training);
      const auto gradient = detail::converted<double>(test::noise(output.shape, 2));
      fused.run_backward({gradient.data(), gradient.shape()});
      CHECK((download<double>(cpu, {fused.parameters().gradients(), got[2].shape()}) == got[2]));
    }
  }
  CHECK(passes.size() == 7);
}

}  // namespace random_network_tests
