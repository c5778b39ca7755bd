#include "cuda/volume_net.hpp"
#include "suites/queued.hpp"

namespace cuda_volume_tests {

TEST_CASE("3-D convolutions follow the CPU within the rounding of each precision") {
  CHECK(error_against_the_cpu<mr::ReLU>(Gpu()) < 2e-5);
  CHECK(error_against_the_cpu<mr::ReLU, double, mr::Fp64>(Gpu()) < 1e-11);
  if (Gpu().gpu().capability < 80) return;
  CHECK(error_against_the_cpu<mr::Tanh>(Gpu({.precision = mr::Precision::tf32})) < 5e-3);
  CHECK(error_against_the_cpu<mr::Tanh>(Gpu({.precision = mr::Precision::bf16})) < 5e-2);
  CHECK(error_against_the_cpu<mr::Tanh>(Gpu({.precision = mr::Precision::bf16_storage})) < 5e-2);
}

TEST_CASE("a 3-D U-Net trains as on the CPU, and its replayed steps give the bytes of eager ones") {
  const auto trained = []<class B>(const B& backend) {
    mr::Model<mr::Input<4, 6, 4, 1>, mr::UNet3d<1, 4, 3>, B> model({.seed = 1}, backend);
    mr::train(model, mr::arrays(test::noise({10, 4, 6, 4, 1}), test::labels({10, 4, 6, 4}, 3)), mr::CrossEntropy{},
              mr::SGD{0.05}, {.epochs = 1, .batch_size = 2, .progress = mr::Progress::silent});
    return model;
  };
  const auto replayed = trained(Gpu());
  CHECK(suite::largest_difference(replayed, trained(mr::Cpu())) < 1e-3);
  CHECK((test::state_of(replayed) == test::state_of(trained(Gpu({.graphs = false})))));
}

}  // namespace cuda_volume_tests
