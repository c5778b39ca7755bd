#include "suites/solvers.hpp"

#include "cuda/backend.hpp"

namespace suite {

TEST_CASE_TEMPLATE_INVOKE(jacobian, Gpu);
TEST_CASE_TEMPLATE_INVOKE(through_time, Gpu);
TEST_CASE_TEMPLATE_INVOKE(solving, Gpu);

TEST_CASE("with the device left to auto, a solver times the card and the CPU, and takes the faster") {
  const auto data = surface(150);
  Model<Input<2>, FitNet<8, 2>, Gpu> model({}, Gpu::open("", {}, "asked for auto"));
  const Resources resources = train(model, data, MSE{}, LevenbergMarquardt{{1}}, quietly).resources;
  const auto milliseconds = [](const ReplicaInfo& worker) {
    return std::stod(worker.note.substr(worker.note.find("takes") + 5));
  };
  CHECK(milliseconds(resources.replicas.front()) <= milliseconds(resources.replicas.back()));
  CHECK(resources.replicas.back().note.ends_with(" ms, so it is not used"));
}

}  // namespace suite
