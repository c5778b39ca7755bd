// NCCL with the one rank that a single card allows. On a card this is a program of its own, since NCCL may be absent.

#include <millrace/nccl.hpp>

#include "cuda/backend.hpp"
#include "support/checks.hpp"
#include "support/replicated.hpp"

namespace cuda_nccl_tests {

/// `replicas(1)` would train without NCCL, so this plan insists on the replicas' route.
struct OneRank : mr::detail::LocalReplicas<mr::detail::cuda::ViaNccl> {
  static bool is_alone() { return false; }
};

TEST_CASE("one rank over NCCL learns what the CPU does, with its sums inside the graph") {
  auto alone = test::blot_model();
  test::BlotRun{}(alone, mr::replicas(1));
  auto model = test::blot_model(Gpu());
  const mr::History history = test::BlotRun{}(model, OneRank{});
  CHECK(history.resources.replicas.size() == 1);
  CHECK(test::distance(model, alone) < 1e-10);
  CHECK(doctest::String(to_string(history.resources).c_str()) != doctest::Contains("without a CUDA graph"));
}

TEST_CASE("a failure while NCCL is connected ends the run") {
  auto model = test::blot_model(Gpu());
  CHECK_FAILS(mr::Error, "bad sector", test::BlotRun{{43, 40}}(model, OneRank{}));
}

}  // namespace cuda_nccl_tests
