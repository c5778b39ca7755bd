#include "suites/branches.hpp"
#include "suites/inspection.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(merge_gradients, Cpu);
TEST_CASE_TEMPLATE_INVOKE(list_gradients, Cpu);
TEST_CASE_TEMPLATE_INVOKE(branching_pytorch, Cpu);
TEST_CASE_TEMPLATE_INVOKE(tuple_training, Cpu);
TEST_CASE_TEMPLATE_INVOKE(pooled_part, Cpu);
TEST_CASE_TEMPLATE_INVOKE(cached_features, Cpu);
TEST_CASE_TEMPLATE_INVOKE(inspection, Cpu);

}  // namespace suite
