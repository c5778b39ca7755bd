// A program that only loads a CNN and predicts, for `bench/run compile`. That also builds it against earlier commits,
// which have no predict.hpp.
#include <iostream>
#if __has_include(<millrace/predict.hpp>)
#include <millrace/predict.hpp>
#else
#include <millrace/millrace.hpp>
#endif

namespace mr = millrace;

template <int Filters>
using ConvBlock = mr::Sequential<mr::Conv2d<Filters, 3, mr::NoBias>, mr::BatchNorm, mr::ReLU, mr::MaxPool<2>>;

int main(int count, char** arguments) {
  using Net = mr::Sequential<ConvBlock<32>, ConvBlock<64>, mr::Flatten, mr::Dense<128>, mr::ReLU, mr::Dense<10>>;
  mr::Model<mr::Input<28, 28, 1>, Net, mr::Cpu, mr::InferenceOnly> model;
  mr::load(model, count > 1 ? arguments[1] : "model.safetensors");
  std::cout << mr::predict_class(model, mr::Tensor<std::uint8_t>({28, 28, 1})).name << '\n';
  return 0;
}
