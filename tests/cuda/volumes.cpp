#include "suites/volumes.hpp"

#include "cuda/backend.hpp"
#include "suites/products.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(volume_convolutions, Gpu);
TEST_CASE_TEMPLATE_INVOKE(volume_gradients, Gpu);
TEST_CASE_TEMPLATE_INVOKE(volume_pytorch, Gpu);
TEST_CASE_TEMPLATE_INVOKE(volume_bf16, Gpu);

}  // namespace suite
