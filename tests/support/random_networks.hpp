#pragma once

#include <millrace/millrace.hpp>

#include "support/checks.hpp"

// Networks that are put together at run time, from the real layers and combinators.
namespace test::random_networks {

using namespace mr;  // NOLINT(*-using-namespace,*-global-names-in-headers): these tests are lists of layers

/// One layer of a recipe, or with no functions the end of a branch.
struct Step {
  void (*trace)(detail::Trace&) = nullptr;
  detail::ValueIds (*lower)(detail::Lowering&, const detail::ValueIds&) = nullptr;
};

/// Stands for the next steps of the recipe that is being read, up to the end of their branch.
struct Branch {
  using Layers = detail::TypeList<>;

  static inline const Step* first = nullptr;
  static inline const Step* next = nullptr;

  static void trace(detail::Trace& trace) {
    while (const auto step = next++->trace) step(trace);
  }

  static detail::ValueIds lower(detail::Lowering& list, detail::ValueIds value) {
    while (const auto step = next++->lower) value = step(list, value);
    return value;
  }
};

/// Halves its input, as a layer that was written for `T` alone. It asks for all that a layer can, and relies on it.
struct UsersLayer {
  static std::string name() { return "UsersLayer"; }

  template <class T>
  struct Mix {
    const T* first;
    T first_share;
    const T* second;
    T second_share;
    T* to;

    MILLRACE_PORTABLE void operator()(Index i) const { to[i] = first_share * first[i] + second_share * second[i]; }
  };

  template <class T, Backend B>
  struct Bound {
    explicit Bound(LayerSetup& setup) : size(setup.input.elements()) { setup.memory.backward_scratch = true; }

    void forward(const ForwardPass<T, B>& pass) const {
      pass.backend.for_each_index(pass.batch * size, Mix<T>{pass.input, T(0.5), pass.input, 0, pass.output});
    }

    void backward(const BackwardPass<T, B>& pass) const {
      const auto mix = [&](const Mix<T>& functor) { pass.backend.for_each_index(pass.batch * size, functor); };
      mix({pass.output_gradient, 1, pass.output_gradient, 0, pass.scratch});
      mix({pass.input, 1, pass.output, -2, pass.input_gradient});  // exactly zero, unless one of the two was rounded
      mix({pass.scratch, T(0.5), pass.input_gradient, 100, pass.input_gradient});
    }

    Index size;
  };
};

/// A random network on images of 8 channels. Branches keep the shape, so that they can be joined.
template <class T, class B>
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
    ((open<Layers>(), layers.push_back(detail::define_layer<T, B, Layers>())), ...);
  }

  bool chance(double probability) { return random_.uniform() < probability; }

  void some_layers(int most, int depth) {
    for (auto count = random_.integer(0, most); count > 0; --count) {
      if (depth > 0 && chance(0.35)) {
        constexpr std::array choices{&Recipe::residual, &Recipe::concatenation, &Recipe::merge};
        (this->*choices[random_.bits() % choices.size()])(depth - 1);
      } else {
        one_layer();
      }
      if (chance(0.4)) add<BatchNorm>();
      if (chance(0.6)) add<ReLU>();
    }
  }

  void one_layer() {
    constexpr std::array choices{&Recipe::template add<Conv2d<8, 3>>,
                                 &Recipe::template add<Conv2d<8, 1, NoBias>>,
                                 &Recipe::template add<Conv2d<8, 3, Groups<8>>>,
                                 &Recipe::template add<ConvTranspose2d<8, 3, Stride<1>>>,
                                 &Recipe::template add<MaxPool<3, Stride<1>, Padding<1>>>,
                                 &Recipe::template add<AveragePool<3, Stride<1>, Padding<1>>>,
                                 &Recipe::template add<GroupNorm<2>>,
                                 &Recipe::template add<Dropout<0.2>>,
                                 &Recipe::template add<Tanh>,
                                 &Recipe::template add<SiLU>,
                                 &Recipe::template add<UsersLayer>};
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

  /// Three branches, any of which may be empty. A product's last two end in a sigmoid, so that values stay small, and
  /// may be broadcast.
  void merge(int depth) {
    const auto kind = static_cast<detail::Merging>(random_.bits() % 3);
    if (kind == detail::Merging::concatenate) open<Concat<Branch, Branch, Branch>>();
    if (kind == detail::Merging::add) open<Add<Branch, Branch, Branch>>();
    if (kind == detail::Merging::multiply) open<Multiply<Branch, Branch, Branch>>();
    for (const int branch : {0, 1, 2}) {
      some_layers(1, depth);
      if (kind == detail::Merging::multiply && branch > 0) {
        if (chance(0.3)) add<Conv2d<1, 1>>();
        if (chance(0.4)) add<GlobalAveragePool>();
        add<Sigmoid>();
      }
      steps.emplace_back();
    }
    layers.push_back(kind == detail::Merging::multiply ? detail::define_layer<T, B, Multiply<>>()
                                                       : detail::LayerDefinition{});
    if (kind == detail::Merging::concatenate) add<Conv2d<8, 1>>();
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

template <class T, class B>
struct RandomModel : detail::ModelCore<T, B> {
  RandomModel(const detail::NetworkDefinition& definition, const ModelOptions& options, const B& backend)
      : detail::ModelCore<T, B>(definition, options, backend) {}
};

template <class T, class B>
detail::NetworkDefinition define(const Recipe<T, B>& recipe, const Shape& input) {
  Branch::first = recipe.steps.data();
  return {input,
          0,
          sizeof(T) == 8 ? detail::StorageType::f64 : detail::StorageType::f32,
          detail::traits_of<T, B>,
          [](const detail::Shapes& shape, Widths widths, detail::TraceLog& log) {
            Branch::next = Branch::first;
            return detail::trace_network<Branch>(shape, widths, log);
          },
          [](detail::Lowering& list, const detail::ValueIds& value) {
            Branch::next = Branch::first;
            return Branch::lower(list, value);
          },
          recipe.layers,
          &detail::make_branch_kernel<T, B>};
}

}  // namespace test::random_networks
