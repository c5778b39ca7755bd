// When attention goes to cuDNN, and what happens when cuDNN refuses it or gets it wrong.

#include <millrace/millrace.hpp>

#include "cuda/double/scene.hpp"
#include "support/every_layer.hpp"

namespace cuda_fused_attention_tests {

namespace {

using doctest::Contains;
using fake::machine;
using mr::Index;
using mr::detail::Bfloat16;
using Fault = fake::AttentionFault;
using Floats = std::vector<float>;

struct Case {
  bool causal = true;
  bool padded = true;
  Index steps = 7;
  Index head_width = 8;
  float dropout = 0;
  Index offset = 0;  // of the input in its buffer
};

/// Both passes of attention over 3 samples in 2 heads.
class Passes {
 public:
  Passes(fake::Cuda card, const Case& c) : card_(std::move(card)), steps_(c.steps), width_(2 * c.head_width) {
    const auto full = static_cast<mr::Length>(c.steps);
    lengths_ = c.padded ? std::vector<mr::Length>{full - 2, 1, full} : std::vector<mr::Length>(3, full);
    // The engine's rows of lengths are not aligned to 16 bytes.
    const mr::Length* lengths = stored(std::vector{0, lengths_[0], lengths_[1], lengths_[2]}) + 1;
    a_ = {.samples = 3,
          .heads = 2,
          .head_width = c.head_width,
          .rows = {c.padded ? lengths : nullptr, c.steps},
          .causal = c.causal,
          .dropout = {c.dropout, stored(std::vector<mr::Draw>(1))},
          .projected = noise(3 * width_, c.offset),
          .output = noise(width_),
          .log_sums = stored(Floats(mr::detail::to_size(6 * steps_))),
          .output_gradient = noise(width_),
          .projected_gradient = noise(3 * width_)};
    workspace_ = stored(Floats(mr::detail::to_size(3 * Unfused::workspace_for(steps_, 2, width_))));
  }

  /// The output and then the gradient, without their padding. A pass that may not fuse calls the unfused code.
  Floats run(bool may_fuse_forward = true, bool may_fuse_backward = true) const {
    const Unfused unfused(card_, a_, workspace_);
    may_fuse_forward ? mr::detail::attend<false>(card_, a_, workspace_) : unfused.forward();
    card_.for_each_row(3 * steps_, width_, mr::detail::ClearPadding<Bfloat16>{a_.rows, width_, a_.output});
    may_fuse_backward ? mr::detail::attend<true>(card_, a_, workspace_) : unfused.backward();
    Floats results;
    for (const auto& [array, width] : {std::pair(a_.output, width_), {a_.projected_gradient, 3 * width_}}) {
      std::vector<Bfloat16> values(mr::detail::to_size(3 * steps_ * width));
      card_.download(values.data(), array, values.size() * sizeof(Bfloat16));
      for (Index i = 0; i < std::ssize(values); ++i) {
        if (!is_padding(i / width)) results.push_back(static_cast<float>(values[mr::detail::to_size(i)]));
      }
    }
    return results;
  }

 private:
  using Unfused = mr::detail::BatchedAttention<float, Bfloat16, fake::Cuda>;

  bool is_padding(Index row) const { return mr::PaddedRows{lengths_.data(), steps_}.is_padding(row); }

  template <class T>
  T* stored(const std::vector<T>& values) {
    void* address = blocks_.emplace_back(card_.allocate(values.size() * sizeof(T))).data();
    card_.upload(address, values.data(), values.size() * sizeof(T));
    return static_cast<T*>(address);
  }

  Bfloat16* noise(Index width, Index offset = 0) {
    const mr::Tensor<float> source = test::noise({3 * steps_ * width});
    std::vector<Bfloat16> values(mr::detail::to_size(offset));
    for (Index i = 0; i < 3 * steps_ * width; ++i) values.emplace_back(is_padding(i / width) ? 0 : source[i]);
    return stored(values) + offset;
  }

  fake::Cuda card_;
  Index steps_;
  Index width_;
  std::vector<mr::Length> lengths_;
  std::vector<fake::Cuda::Memory> blocks_;
  mr::detail::Attention<float, Bfloat16> a_{};
  float* workspace_;
};

bool are_close(const Floats& a, const Floats& b) {
  return std::ranges::equal(a, b, [](float x, float y) { return std::abs(x - y) < 0.02F * (1 + std::abs(y)); });
}

struct Outcome {
  long fused_passes;  // of the two in a run after the first
  doctest::String notes;
};

/// Also checks the results of two runs against the unfused ones.
Outcome outcome(const fake::Machine& start, const Case& c = {}, const mr::CudaOptions& options = {}) {
  const fake::Scene scene(start);
  const fake::Cuda card(options);
  const Passes passes(card, c);
  const Floats first = passes.run();
  const long before = machine().fused_attentions;
  const Floats second = passes.run();
  const Floats wanted = passes.run(false, false);
  CHECK(are_close(first, wanted));
  CHECK(are_close(second, wanted));
  if (options.deterministic) CHECK((first == second));
  return {machine().fused_attentions - before, fake::notes_of(card)};
}

void check_fallback(const Outcome& result, long fused_passes, const char* note) {
  CHECK(result.fused_passes == fused_passes);
  CHECK(result.notes == Contains(note));
}

}  // namespace

TEST_CASE("both passes of bf16 attention are fused with any masks, deterministic or not") {
  for (const bool causal : {false, true}) {
    for (const bool padded : {false, true}) {
      for (const bool deterministic : {false, true}) {
        const Outcome result = outcome({}, {causal, padded}, {.deterministic = deterministic});
        CHECK(result.fused_passes == 2);
        CHECK(result.notes != Contains("not fused"));
      }
    }
  }
  CHECK(outcome({}, {.steps = 40, .head_width = 24}).fused_passes == 2);
}

TEST_CASE("a fused pass and an unfused pass share their log sums") {
  const fake::Scene scene;
  const Passes passes(fake::Cuda(), {});
  const Floats wanted = passes.run(false, false);
  CHECK(are_close(passes.run(true, false), wanted));
  CHECK(are_close(passes.run(false, true), wanted));
  CHECK(machine().fused_attentions == 6);  // each plan's trial runs twice
}

TEST_CASE("a plan that fails on test data is dropped, and the report says so") {
  const char* const wrong = "because cuDNN's engine 5 gave a wrong result on test data";
  check_fallback(outcome({.attention_fault = Fault::ignores_masks}, {.padded = false}), 0, wrong);
  check_fallback(outcome({.attention_fault = Fault::ignores_masks}, {.causal = false}), 1, wrong);
  check_fallback(outcome({.attention_fault = Fault::skips_last_row}), 0, wrong);
  check_fallback(outcome({.attention_fault = Fault::logarithms_in_base_two}), 1,
                 "the forward pass of causal attention over 3x7 padded steps in 2 heads of 8 is not fused");
  check_fallback(outcome({.attention_fault = Fault::drifts}), 0, "did not repeat its result");
  CHECK(outcome({.attention_fault = Fault::drifts}, {}, {.deterministic = false}).fused_passes == 2);
}

TEST_CASE("attention that cuDNN cannot take is not fused, and the report says why") {
  check_fallback(outcome({}, {.dropout = 0.25F}), 0, "dropout masks");
  check_fallback(outcome({}, {.head_width = 6}), 0, "not a multiple of 8");
  check_fallback(outcome({}, {.offset = 4}), 0, "not aligned");
  check_fallback(outcome({}, {.padded = false, .steps = 1}), 0, "only one step");
  check_fallback(outcome({.engines = {}}), 0, "no fitting engine");
  check_fallback(outcome({.engines = {{2, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC}}}), 0, "no fitting engine");
  check_fallback(outcome({.engines = {{.number = 7, .workspace = 1 << 30}}}), 0, "needs 1.0 GiB of workspace");
  check_fallback(outcome({.engines_load = false}), 0, "cuDNN failed to plan attention");
  check_fallback(outcome({.cudnn_version = 91002}), 0, "needs cuDNN 9.16");
  const fake::Machine blackwell{.cards = {{"Pretend B200", 100}}};
  check_fallback(outcome(blackwell), 1, "deterministic engine");
  CHECK(outcome(blackwell, {}, {.deterministic = false}).fused_passes == 2);
}

TEST_CASE("an attention engine that refuses gives way to the next, or later to the unfused code") {
  CHECK(outcome({.engines = {{.number = 7, .refuses_to_run = true}, {8}}}).fused_passes == 2);

  const fake::Scene scene;
  const fake::Cuda card;
  Passes(card, {}).run();
  machine().attention_fault = Fault::refuses;
  const Passes passes(card, {});
  const Floats results = passes.run();
  CHECK((results == passes.run(false, false)));
  CHECK(fake::notes_of(card) == Contains("refused a plan that it had run before"));
}

TEST_CASE("attention is not fused if there is no memory for its trial") {
  const fake::Scene scene({.engines = {{8}}});
  const fake::Cuda card({.memory_limit = 40 << 20});
  const Passes passes(card, {});
  const Floats wanted = passes.run(false, false);
  const auto filler = card.allocate(card.queue().memory_free());
  CHECK((passes.run() == wanted));
  CHECK(fake::notes_of(card) == Contains("is out of memory"));
}

TEST_CASE("the 257th attention problem empties the cache of plans, and retires the graphs that may use them") {
  const fake::Scene scene({.engines = {}});
  const fake::Cuda card;
  const auto retires_graphs = [&](Index samples) {
    const std::uint64_t moves = card.queue().moves();
    card.try_attend<false>({samples, 1, 8, {nullptr, 4}, false, {}, nullptr, nullptr, nullptr}, nullptr);
    return card.queue().moves() != moves;
  };
  for (Index samples = 1; samples <= 256; ++samples) REQUIRE_FALSE(retires_graphs(samples));
  CHECK_FALSE(retires_graphs(1));
  CHECK(retires_graphs(257));
}

TEST_CASE("a steady step with fused attention is one graph, which gives the eager step's weights") {
  const auto train = [](bool graphs) {
    const fake::Scene scene;
    mr::Model<mr::Input<6, 16>, mr::SelfAttention<2, mr::Causal>, fake::Cuda> model(
        {}, fake::Cuda({.precision = mr::Precision::bf16_storage, .graphs = graphs}));
    mr::Trainer trainer(model, mr::MSE{}, mr::SGD{});
    fake::Machine settled;
    for (int step = 0; step < 8; ++step) {
      if (step == 5) settled = machine();
      trainer.step(test::noise({2, 6, 16}), test::noise({2, 6, 16}));
    }
    CHECK(machine().graphs_launched - settled.graphs_launched == (graphs ? 3 : 0));
    CHECK(machine().bytes_allocated == settled.bytes_allocated);
    const auto state = test::state_of(model);
    CHECK(machine().fused_attentions == 4 + 2 * 8);
    return state;
  };
  CHECK((train(true) == train(false)));
}

}  // namespace cuda_fused_attention_tests
