#include "suites/sequences.hpp"

#include "cuda/backend.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(padded_layers, Gpu);
TEST_CASE_TEMPLATE_INVOKE(padded_batch_norm, Gpu);
TEST_CASE_TEMPLATE_INVOKE(recurrent_gradients, Gpu);
TEST_CASE_TEMPLATE_INVOKE(recurrent_pytorch, Gpu);
TEST_CASE_TEMPLATE_INVOKE(sequence_training, Gpu);

}  // namespace suite
