// The real cuDNN can plan for a card from its description alone. This asks it, through the backend's own
// code, for every convolution of the reference workloads, and for fused attention.

#include <millrace/backend/cuda/convolution.hpp>
#include <string_view>

#include "support/checks.hpp"
#include "workloads.hpp"

namespace {

namespace cuda = mr::detail::cuda;

// From NVIDIA's figures for the H100 SXM; not exported from a card.
constexpr std::string_view h100 = R"({"deviceName": "H100", "deviceVer": 900, "driverVer": 13000,
  "cudaDeviceId": 0, "pciDeviceId": 0, "isTccDriver": 0, "supportCoopLaunch": 1,
  "multiProcessorCount": 132, "smClockRateKHz": 1980000, "warpSize": 32,
  "totalGlobalMem": 85000000000, "memClockRateKHz": 2619000, "l2CacheSize": 52428800,
  "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024,
  "regsPerBlock": 65536, "maxRegistersPerSM": 65536, "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048,
  "maxCtasPerSM": 32, "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535]})";

/// A backend that does no arithmetic, and lists the convolutions that it is asked for.
struct Listener : mr::Cpu {
  static constexpr bool relu_mask_in_extra_pass = true;
  using Layout = mr::detail::OutputLayout<float>;

  Listener with_precision(mr::Precision precision) const { return {Cpu::with_precision(precision)}; }

  template <class T>
  static void for_each(const mr::Grid& /*grid*/, const auto& /*functor*/) {}
  template <class T>
  static void reduce(const auto&... /*arguments*/) {}
  static void for_each_index(const auto&... /*arguments*/) {}
  static void gemm(const auto& /*product*/) {}

  template <class S>
  static void convolve(const mr::Convolution& c, const S* /*input*/, const S* /*weights*/, S* output,
                       const mr::Epilogue<float, S>& epilogue, const Layout& layout = {}) {
    note<S>(c, cuda::Unknown::output, {output, c.filters, epilogue, false, std::max(layout.pixel_step, c.filters)});
  }
  template <class S>
  static void convolve_input_gradient(const mr::Convolution& c, const S* /*gradient*/, const S* /*weights*/, S* result,
                                      const mr::Epilogue<float, S>& epilogue, const Layout& /*layout*/ = {}) {
    note<S>(c, cuda::Unknown::input, {result, c.channels, epilogue});
  }
  static void convolve_weight_gradient(const mr::Convolution& c, const auto&... /*tensors*/) {
    note<float>(c, cuda::Unknown::weights, {nullptr, 1, {}, true});
  }
  static void write_weight_gradient(const mr::Convolution& c, const auto&... /*tensors*/) {
    note<mr::detail::Bfloat16>(c, cuda::Unknown::weights, {nullptr, 1});
  }

  template <class S>
  static void note(const mr::Convolution& c, cuda::Unknown unknown,
                   const mr::detail::Destination<float, S>& destination) {
    const cuda::ConvolutionProblem problem{mr::detail::with_fewest_axes(c), unknown,
                                           cuda::product_precision<S>(mr::Precision::tf32),
                                           cuda::fusion_for(c, unknown, destination)};
    if (std::find(heard.begin(), heard.end(), problem) == heard.end()) heard.push_back(problem);
  }

  static inline std::vector<cuda::ConvolutionProblem> heard;
};

template <class Workload>
void listen_to_a_step(mr::Precision precision) {
  mr::Model<typename Workload::Input, typename Workload::Net, Listener> model({}, Listener().with_precision(precision));
  model.backward(
      model.forward(mr::Tensor<float>(model.input_shape().stacked(Workload::batch_size)), mr::Mode::training));
}

/// They are in tf32, unless the precision is bf16 storage.
std::vector<cuda::ConvolutionProblem> problems_of_the_workloads(mr::Precision precision = mr::Precision::fp32) {
  const auto listen = [&]<class Workload>(Workload /*workload*/) { listen_to_a_step<Workload>(precision); };
  workloads::for_each(listen);
  listen(workloads::unet3d);
  REQUIRE(std::ranges::count_if(Listener::heard, [](const auto& one) { return one.geometry.is_volumetric(); }) > 25);
  REQUIRE(Listener::heard.size() > 65);
  return std::exchange(Listener::heard, {});
}

const cuda::Descriptor& described_h100() {
  static const cuda::Descriptor card = [] {
    cuda::Descriptor described(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    described.set_all<char>(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, {h100.data(), h100.size() + 1});
    described.finalize();
    return described;
  }();
  return card;
}

cuda::EngineSearch search_for(const auto& problem, bool deterministic = true) {
  return {problem, {nullptr, &described_h100(), deterministic}};
}

/// The engine that a run on an idle H100 gets.
cuda::Engine engine_for(const cuda::ConvolutionProblem& problem) {
  const std::optional<cuda::ExecutionPlan> plan = search_for(problem).next_plan();
  REQUIRE_MESSAGE(plan.has_value(), to_string(problem));
  CHECK_MESSAGE(plan->workspace_bytes() <= cuda::workspace_limit_for(std::size_t{78} << 30U), to_string(problem));
  return plan->engine();
}

/// As bf16 and the unfused route have it.
cuda::ConvolutionProblem unfused(cuda::ConvolutionProblem problem, mr::Precision precision) {
  problem.fusion = cuda::Fusion::none;
  problem.precision = precision;
  return problem;
}

constexpr std::array unknowns{cuda::Unknown::output, cuda::Unknown::input, cuda::Unknown::weights};
constexpr mr::Window same{3, 1, 1};

}  // namespace

TEST_CASE("in tf32 and bf16, the workloads get cuDNN's first choices, with their fusions") {
  std::vector<std::string> others;
  for (const cuda::ConvolutionProblem& fused : problems_of_the_workloads()) {
    for (const cuda::ConvolutionProblem& problem : {fused, unfused(fused, mr::Precision::bf16)}) {
      const cuda::Engine engine = engine_for(problem);
      CHECK_MESSAGE(!engine.is_last_resort, to_string(problem));
      CHECK_MESSAGE(engine.rank <= 2, to_string(problem));  // a first choice may not be deterministic
      if (engine.rank > 0) others.push_back(to_string(problem));
    }
  }
  CHECK_MESSAGE(others.size() * 20 <= 2 * problems_of_the_workloads().size(), mr::detail::joined(others, "\n"));
}

TEST_CASE("in bf16 storage, every convolution of the workloads gets cuDNN's first choice, with its fusion") {
  for (const cuda::ConvolutionProblem& problem : problems_of_the_workloads(mr::Precision::bf16_storage)) {
    REQUIRE(problem.precision == mr::Precision::bf16);
    const cuda::Engine engine = engine_for(problem);
    CHECK_MESSAGE(!engine.is_last_resort, to_string(problem));
    CHECK_MESSAGE(engine.rank == 0, to_string(problem));
  }
}

TEST_CASE("strict fp32 and double have an engine for each convolution of the workloads") {
  for (const cuda::ConvolutionProblem& fused : problems_of_the_workloads()) {
    cuda::ConvolutionProblem problem = unfused(fused, mr::Precision::fp32);
    engine_for(problem);
    problem.is_double = true;
    engine_for(problem);
  }
}

TEST_CASE("a batch of 8x512x512x64 gets the first choice on tensor cores, and no last resort in strict fp32") {
  for (const cuda::Unknown unknown : unknowns) {
    const mr::Convolution large{8, 512, 512, 64, 64, same, same};
    CHECK(engine_for({large, unknown, mr::Precision::tf32}).rank == 0);
    CHECK(engine_for({large, unknown, mr::Precision::bf16}).rank == 0);
    CHECK_MESSAGE(!engine_for({large, unknown, mr::Precision::fp32}).is_last_resort, static_cast<int>(unknown));
  }
}

TEST_CASE(
    "anisotropic and grouped 3-D convolutions get a recommended engine on tensor cores, and some engine otherwise") {
  const mr::Window halving{3, 2, 1};
  for (const mr::Convolution& c : {mr::Convolution{2, 64, 64, 32, 64, halving, halving, 1, 20, same},
                                   {2, 64, 64, 32, 64, halving, halving, 1, 20},
                                   {2, 24, 16, 32, 32, {}, {5, 1, 4, 2}, 1, 16, halving},
                                   {2, 24, 16, 32, 32, same, same, 4, 16, same}}) {
    for (const cuda::Unknown unknown : unknowns) {
      cuda::ConvolutionProblem problem{mr::detail::with_fewest_axes(c), unknown, mr::Precision::fp32};
      for (const mr::Precision precision : {mr::Precision::tf32, mr::Precision::bf16}) {
        const cuda::Engine engine = engine_for(unfused(problem, precision));
        CHECK_MESSAGE(!engine.is_last_resort, to_string(unfused(problem, precision)));
        CHECK_MESSAGE(engine.rank <= 1, to_string(unfused(problem, precision)));
      }
      engine_for(problem);
      problem.is_double = true;
      engine_for(problem);
    }
  }
}

TEST_CASE("a 3-D convolution takes each fusion in cuDNN's first choice") {
  using enum cuda::Fusion;
  const mr::Convolution c{2, 24, 16, 32, 32, same, same, 1, 16, same};
  for (const mr::Precision precision : {mr::Precision::tf32, mr::Precision::bf16}) {
    for (const cuda::Fusion fusion : {bias, bias_relu, residual_bias, residual_bias_relu})
      CHECK(engine_for({c, cuda::Unknown::output, precision, fusion}).rank == 0);
  }
}

TEST_CASE("past 2^31 elements, a batch of volumes keeps its engine, and a single volume has the last resort") {
  const mr::Convolution batch{40, 128, 128, 32, 32, same, same, 1, 128, same};
  const mr::Convolution single{1, 512, 512, 32, 32, same, same, 1, 300, same};
  REQUIRE(std::min(batch.input_elements(), single.input_elements()) > mr::Index{1} << 31U);
  CHECK(engine_for({batch, cuda::Unknown::output, mr::Precision::tf32}).rank == 0);
  for (const cuda::Unknown unknown : unknowns) CHECK(engine_for({single, unknown, mr::Precision::tf32}).is_last_resort);
}

// cuDNN compiles some of these engines at run time, which needs a card, so their plans are not built here.
TEST_CASE("depthwise layers get the first choice") {
  for (const mr::Window& window : {same, mr::Window{3, 2, 1}, mr::Window{5, 1, 2}}) {
    for (const cuda::Unknown unknown : unknowns) {
      const mr::Convolution c{32, 48, 48, 64, 64, window, window, 64};
      const mr::detail::Destination<float> destination{nullptr, 64, {.relu = true}, unknown == cuda::Unknown::weights};
      const cuda::ConvolutionProblem problem{c, unknown, mr::Precision::tf32,
                                             cuda::fusion_for(c, unknown, destination)};
      const cuda::Engine engine = search_for(problem).next_engine().value();
      CHECK_MESSAGE(engine.rank == 0, to_string(problem));
      CHECK_MESSAGE(!engine.is_last_resort, to_string(problem));
    }
  }
}

// These engines are compiled at run time too, and only a driver can load the result.
TEST_CASE("attention gets cuDNN's first choice in both passes, with any masks, deterministic or not") {
  for (const auto& [steps, head_width] : {std::pair(37, 8), {197, 64}, {256, 32}, {4096, 128}, {512, 256}}) {
    for (unsigned flags = 0; flags < 16; ++flags) {
      const auto is_set = [&](unsigned bit) { return (flags >> bit & 1U) != 0; };
      const cuda::AttentionProblem problem{8, 4, steps, head_width, is_set(0), is_set(1), is_set(2)};
      const std::optional<cuda::Engine> engine = search_for(problem, is_set(3)).next_engine();
      REQUIRE_MESSAGE(engine.has_value(), to_string(problem));
      CHECK_MESSAGE(engine->rank == 0, to_string(problem));
      CHECK_MESSAGE(!engine->is_last_resort, to_string(problem));
    }
  }
}

TEST_CASE("attention has no engine unless 8 divides the head width, nor a backward one above a width of 256") {
  const auto has_engine = [](mr::Index head_width, bool is_backward) {
    return search_for(cuda::AttentionProblem{8, 4, 64, head_width, true, false, is_backward}).next_engine().has_value();
  };
  CHECK_FALSE(has_engine(12, false));
  CHECK_FALSE(has_engine(12, true));
  CHECK_FALSE(has_engine(264, true));
}
