#include "suites/branches.hpp"

#include "cuda/backend.hpp"
#include "suites/inspection.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(merge_gradients, Gpu);
TEST_CASE_TEMPLATE_INVOKE(list_gradients, Gpu);
TEST_CASE_TEMPLATE_INVOKE(branching_pytorch, Gpu);
TEST_CASE_TEMPLATE_INVOKE(tuple_training, Gpu);
TEST_CASE_TEMPLATE_INVOKE(pooled_part, Gpu);
TEST_CASE_TEMPLATE_INVOKE(cached_features, Gpu);
TEST_CASE_TEMPLATE_INVOKE(inspection, Gpu);

}  // namespace suite
