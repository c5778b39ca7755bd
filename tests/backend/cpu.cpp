#include <cfenv>
#include <limits>
#include <thread>

#include "suites/functors.hpp"
#include "suites/products.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(gemm, mr::Cpu);
TEST_CASE_TEMPLATE_INVOKE(convolutions, mr::Cpu);
TEST_CASE_TEMPLATE_INVOKE(volume_convolutions, mr::Cpu);
TEST_CASE_TEMPLATE_INVOKE(grids, mr::Cpu);
TEST_CASE_TEMPLATE_INVOKE(functions, mr::Cpu);
TEST_CASE_TEMPLATE_INVOKE(lanes, mr::Cpu);

}  // namespace suite

namespace {

mr::Tensor<float> product(const mr::Cpu& cpu, const mr::Tensor<float>& a, const mr::Tensor<float>& b) {
  mr::Tensor<float> c({a.shape()[0], b.shape()[1]});
  cpu.gemm<float>({a.shape()[0], b.shape()[1], a.shape()[1], {a.data()}, {b.data()}, c.data()});
  return c;
}

}  // namespace

TEST_CASE("products that go in bands match naive loops, and no sum depends on the threads") {
  struct Shape {
    mr::Index rows, columns, depth;
    bool of_weights;  // A is transposed.
  };
  for (const auto [rows, columns, depth, of_weights] : {Shape{530, 37, 300, false},
                                                        {515, 290, 241, false},
                                                        {513, 140, 520, false},
                                                        {50, 21, 1700, true},
                                                        {49, 300, 1030, true},
                                                        {70, 9, 600, true},
                                                        {64, 3, 2048, true}}) {
    const mr::Tensor<float> a = test::noise({rows * depth}, 1);
    const mr::Tensor<float> b = test::noise({depth * columns}, 2);
    const mr::Tensor<float> before = test::noise({rows * columns}, 3);
    mr::Gemm<float> g{rows,    columns,   depth, {a.data(), of_weights}, {b.data(), !of_weights && rows % 2 == 1},
                      nullptr, of_weights};
    const auto result_on = [&](int threads, mr::InstructionSet set) {
      mr::Tensor<float> c = before;
      g.c = c.data();
      mr::Cpu({threads, set}).gemm(g);
      return c;
    };
    const auto wanted =
        reference::multiply(g, test::converted<double>(a), test::converted<double>(b), test::converted<double>(before));
    for (const mr::InstructionSet set : mr::supported_instruction_sets()) {
      const mr::Tensor<float> alone = result_on(1, set);
      CHECK(test::error_of(alone, wanted) < test::tolerance<float>);
      for (const int threads : {2, 7}) CHECK((result_on(threads, set) == alone));
    }
  }
}

TEST_CASE("every thread takes denormals for zero, and the caller's mode comes back") {
  const mr::Cpu cpu({.threads = 3});
  const volatile float denormal = std::numeric_limits<float>::denorm_min() * 1000;
  const auto a = test::noise({300, 200}, 1);
  const auto b = test::noise({200, 300}, 2);
  const auto usual = product(cpu, a, b);

  std::fesetround(FE_UPWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
  const auto from_denormals =
      product(cpu, mr::Tensor<float>({300, 200}, denormal), mr::Tensor<float>({200, 300}, 1e30F));
  const auto rounded_upward = product(cpu, a, b);
  const int raised = std::fetestexcept(FE_ALL_EXCEPT);
  const volatile float one = 1;
  const volatile float nudged = one + 1e-20F;
  std::fesetround(FE_TONEAREST);

  CHECK(from_denormals == mr::Tensor<float>({300, 300}));
  CHECK(rounded_upward == usual);
  CHECK(raised == 0);
  CHECK(nudged > 1);
  CHECK(denormal * 1e30F > 0);
}

TEST_CASE("copies of a backend can be used from several threads") {
  const mr::Cpu cpu({.threads = 2});
  const auto a = test::noise({90, 200}, 1);
  const auto b = test::noise({200, 70}, 2);
  const auto wanted = product(cpu, a, b);
  const auto multiply = [&](const mr::Cpu& copy) {
    for (int i = 0; i < 50; ++i) CHECK(product(copy, a, b) == wanted);
  };
  const std::jthread other(multiply, cpu);
  multiply(cpu);
}

TEST_CASE("options that the processor cannot meet are refused") {
  CHECK_FAILS(mr::Error, "the number of threads is -1", mr::Cpu({.threads = -1}));
  CHECK_FAILS(mr::DeviceError, "cannot run the instruction set \"neon\"; it has baseline",
              mr::detail::cpu::supported_set_named("neon"));
  CHECK_FAILS(mr::Error, "spin_seconds is -1", mr::Cpu({.spin_seconds = -1}));
  CHECK(mr::Cpu().threads() == mr::core_budget());
}

TEST_CASE("bf16 products match naive loops, round their factors, and are listed") {
  const mr::Cpu cpu = mr::Cpu({.threads = 3, .direct_convolution = true}).with_precision(mr::Precision::bf16);
  for (unsigned seed = 0; seed < 200; ++seed) suite::check_gemm<float>(cpu, mr::Random(seed), true);
  for (unsigned seed = 0; seed < 40; ++seed) {
    mr::Random random(seed);
    const mr::Index groups = random.integer(1, 2);
    const mr::Window window{random.integer(4, 5), random.integer(1, 2), random.integer(0, 3)};
    suite::check_convolution<float>(std::vector{cpu},
                                    {random.integer(1, 3),
                                     11,
                                     13,
                                     2 * groups * random.integer(8, 12),
                                     2 * groups * random.integer(8, 20),
                                     window,
                                     {3, 1, 1},
                                     groups},
                                    random, true);
  }
  const auto a = test::noise({90, 200}, 1);
  const auto b = test::noise({200, 70}, 2);
  const double error = test::error_of(product(cpu, a, b), product(mr::Cpu(), a, b));
  CHECK(error < 4e-3);
  CHECK((error > 1e-4) == mr::detail::cpu::has_bf16(cpu.instruction_set()));

  const mr::Cpu fresh = mr::Cpu().with_precision(mr::Precision::bf16);
  product(fresh, a, b);
  product(fresh, a, test::noise({200, 3}));
  if (error > 1e-4)
    CHECK(mr::detail::joined(fresh.info().notes) ==
          "in bf16: dense from 200 to 70, kept in fp32, which is faster for them: dense from 200 to 3");
  const mr::Cpu without =
      mr::Cpu({.instruction_set = mr::InstructionSet::baseline}).with_precision(mr::Precision::bf16);
  CHECK(without.info().notes.at(0).ends_with("so everything runs in fp32"));
}
