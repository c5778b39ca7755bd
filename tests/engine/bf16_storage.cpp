#include "suites/bf16_storage.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(bf16_layers, Cpu);
TEST_CASE_TEMPLATE_INVOKE(bf16_boundaries, Cpu);
TEST_CASE_TEMPLATE_INVOKE(bf16_training, Cpu);
TEST_CASE_TEMPLATE_INVOKE(bf16_weight_writes, Cpu);

TEST_CASE("bf16 storage keeps less for the backward pass") {
  const auto bytes = [](const auto& model) { return static_cast<double>(model.summary(64).training_bytes); };
  using Image = Input<32, 32, 3>;
  CHECK(bytes(Model<Image, ResNet20<10>, Cpu, Bf16Storage>()) < 0.7 * bytes(Model<Image, ResNet20<10>, Cpu>()));
}

}  // namespace suite
