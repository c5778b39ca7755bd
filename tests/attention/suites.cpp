#include "suites/attention.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(attention_kernels, Cpu);
TEST_CASE_TEMPLATE_INVOKE(attention_gradients, Cpu);
TEST_CASE_TEMPLATE_INVOKE(padded_attention, Cpu);
TEST_CASE_TEMPLATE_INVOKE(attention_pytorch, Cpu);
TEST_CASE_TEMPLATE_INVOKE(attention_bf16, Cpu);
TEST_CASE_TEMPLATE_INVOKE(attention_training, Cpu);

TEST_CASE("batched attention joins its blocks of queries") {
  for (const unsigned seed : {0U, 1U, 2U, 3U, 4U, 5U}) AttentionCase(Random(seed), 270, 3).check<double>(Cpu(), true);
}

}  // namespace suite
