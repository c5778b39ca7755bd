#pragma once

#include <cstdint>
#include <millrace/millrace.hpp>
#include <tuple>

#include "support/checks.hpp"

// A run with two inputs, two outputs and shared weights, for every way of spreading, stopping and feeding it.
namespace test {

/// A picture and two numbers, with a class and an amount. Every fifth class is ignored.
struct Fruit {
  std::size_t count = 43;

  std::size_t size() const { return count; }
  static std::vector<std::string> class_names() { return {"apple", "pear", "plum"}; }

  static auto read(std::size_t index) {
    mr::Random random(index);
    const int kind = static_cast<int>(index % 3);
    mr::Tensor<std::uint8_t> photo({6, 6, 2});
    for (std::uint8_t& value : photo) value = static_cast<std::uint8_t>(random.integer(0, 100) + Index{70} * kind);
    const mr::Tensor<double> numbers({2}, {random.normal(1000, 10), random.normal()});
    const auto grams = static_cast<float>(300 + 2 * (numbers[0] - 1000) + 20 * kind);
    return mr::Sample{std::tuple(std::move(photo), numbers),
                      std::tuple(index % 5 == 4 ? int{mr::no_label} : kind, grams)};
  }
};

using FruitTower =
    mr::Sequential<mr::Conv2d<4, 3>, mr::BatchNorm, mr::Repeat<2, mr::Shared<3, mr::Conv2d<4, 3>, mr::SiLU>>,
                   mr::Residual<mr::Sequential<mr::Conv2d<4, 1>, mr::StochasticDepth<0.2>>>, mr::GlobalAveragePool>;
using FruitNet = mr::Sequential<mr::Each<FruitTower, mr::Identity>, mr::Join, mr::Dense<16>, mr::ELU,
                                mr::Heads<mr::Dense<mr::dynamic>, mr::Sequential<mr::Dense<1>, mr::Rescale>>>;

template <class B = mr::Cpu, class... Tags>
using FruitModel =
    mr::Model<mr::Inputs<mr::Input<mr::dynamic, mr::dynamic, 2>, mr::Input<mr::dynamic>>, FruitNet, B, Tags...>;

template <class B = mr::Cpu, class... Tags>
FruitModel<B, Tags...> fruit_model(const B& backend = B()) {
  FruitModel<B, Tags...> model({.seed = 3, .class_names = Fruit::class_names()}, backend);
  mr::fit_scaling(model, Fruit{});
  return model;
}

/// The class weights and the ignored labels give the first loss another divisor in each part of a batch.
inline auto fruit_loss() { return mr::losses(mr::CrossEntropy{.class_weights = {1, 3, 0.5}}, 0.002 * mr::MSE{}); }

mr::History train_on_fruit(auto& model, const mr::TrainOptions& options, auto&&... callbacks) {
  return mr::train(model, Fruit{}, fruit_loss(), mr::SGD{0.005, 0.9}, options,
                   mr::validate_on(Fruit{20}, {.metrics = {mr::roc_auc(), mr::on_output(1, mr::r_squared())}}),
                   callbacks...);
}

}  // namespace test
