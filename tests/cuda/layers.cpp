#include "cuda/backend.hpp"
#include "suites/bf16_storage.hpp"
#include "suites/gradients.hpp"
#include "suites/numerics.hpp"
#include "suites/pytorch.hpp"
#include "suites/random_networks.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(layer_gradients, Gpu);
TEST_CASE_TEMPLATE_INVOKE(norm_gradients, Gpu);
TEST_CASE_TEMPLATE_INVOKE(residual_gradients, Gpu);
TEST_CASE_TEMPLATE_INVOKE(loss_gradients, Gpu);
TEST_CASE_TEMPLATE_INVOKE(image_gradients, Gpu);
TEST_CASE_TEMPLATE_INVOKE(outliers, Gpu);
TEST_CASE_TEMPLATE_INVOKE(wide_inputs, Gpu);
TEST_CASE_TEMPLATE_INVOKE(pytorch, Gpu);
TEST_CASE_TEMPLATE_INVOKE(state_dict, Gpu);
TEST_CASE_TEMPLATE_INVOKE(random_fusions, Gpu);
TEST_CASE_TEMPLATE_INVOKE(random_bf16, Gpu);
TEST_CASE_TEMPLATE_INVOKE(bf16_layers, Gpu);
TEST_CASE_TEMPLATE_INVOKE(bf16_boundaries, Gpu);
TEST_CASE_TEMPLATE_INVOKE(bf16_training, Gpu);
TEST_CASE_TEMPLATE_INVOKE(bf16_weight_writes, Gpu);

}  // namespace suite
