#include "suites/random_networks.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(random_fusions, Cpu);
TEST_CASE_TEMPLATE_INVOKE(random_bf16, Cpu);

}  // namespace suite
