#include "suites/attention.hpp"

#include "cuda/backend.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(attention_kernels, Gpu);
TEST_CASE_TEMPLATE_INVOKE(attention_gradients, Gpu);
TEST_CASE_TEMPLATE_INVOKE(padded_attention, Gpu);
TEST_CASE_TEMPLATE_INVOKE(attention_pytorch, Gpu);
TEST_CASE_TEMPLATE_INVOKE(attention_bf16, Gpu);
TEST_CASE_TEMPLATE_INVOKE(attention_training, Gpu);

}  // namespace suite
