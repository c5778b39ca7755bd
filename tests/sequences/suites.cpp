#include "suites/sequences.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(padded_layers, Cpu);
TEST_CASE_TEMPLATE_INVOKE(padded_batch_norm, Cpu);
TEST_CASE_TEMPLATE_INVOKE(recurrent_gradients, Cpu);
TEST_CASE_TEMPLATE_INVOKE(recurrent_pytorch, Cpu);
TEST_CASE_TEMPLATE_INVOKE(sequence_training, Cpu);

}  // namespace suite
