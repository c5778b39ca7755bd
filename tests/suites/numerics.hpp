#pragma once

#include <millrace/millrace.hpp>

#include "support/backends.hpp"

// Inputs that a float's digits are barely enough for.
namespace suite {

using namespace mr;  // NOLINT(*-using-namespace,*-global-names-in-headers): these tests are lists of layers

/// With an outlier at any of `places`, the layers must end in an output whose variance is 1.
template <class B, class... Layers>
void check_outliers(const Shape& batch, const std::vector<Index>& places) {
  Model<Input<dynamic, dynamic, 1>, Sequential<Layers...>, B> model;
  for (const Index place : places) {
    Tensor<float> input = test::noise(batch);
    for (float& value : input) value *= 0.1F;
    input[place] = -9999;
    const Tensor<float> output = download(model.backend(), model.forward(input, Mode::training));
    double squares = 0;
    for (const double value : output) squares += value * value;
    CHECK_MESSAGE(squares / static_cast<double>(output.size()) == doctest::Approx(1).epsilon(2e-4), place);
  }
}

TEST_CASE_TEMPLATE_DEFINE("a norm gives a variance of 1 wherever an outlier is", B, outliers) {
  constexpr Index pixels = Index{256} * 256;
  const auto pivot = detail::Pivot<float>::of(nullptr, pixels, 1);
  const std::vector<Index> places{0, pivot.first, pivot.second, pivot.third, pixels - 1};
  check_outliers<B, BatchNorm>({4, 128, 128, 1}, places);
  check_outliers<B, GroupNorm<1>>({1, 256, 256, 1}, places);
  if constexpr (B::shares_host_memory)  // where the convolution takes the norm's sums
    check_outliers<B, Conv2d<16, 1, NoBias>, BatchNorm>({4, 128, 128, 1}, places);
}

TEST_CASE_TEMPLATE_DEFINE("time stamps lose their mean before they are rounded to float", B, wide_inputs) {
  const auto check = [](auto start) {
    using Stamp = decltype(start);
    const Tensor<Stamp> stamps({3, 1}, {start, start + 1, start + 600});
    Model<Input<1>, Sequential<>, B> model;
    fit_scaling(model, arrays(stamps, std::vector<int>(3)), {.method = ScalingMethod::min_max});
    CHECK(test::error_of(predict_batch(model, stamps), Tensor<double>({3}, {-1, -299.0 / 300, 1})) < 1e-7);
  };
  check(1.7e9);
  check(std::int32_t{1'700'000'000});
}

}  // namespace suite
