// Models, layers, losses, update rules and steppers on the CPU.
#include <millrace/instances/models.hpp>
#include <millrace/instances/replicas.hpp>
#include <millrace/instances/training.hpp>

namespace millrace::detail {

MILLRACE_MODEL_INSTANCES(template, float);
MILLRACE_TRAINING_INSTANCES(template, float);
MILLRACE_REPLICA_INSTANCES(template, float);
MILLRACE_MODEL_INSTANCES(template, double);
MILLRACE_TRAINING_INSTANCES(template, double);
MILLRACE_REPLICA_INSTANCES(template, double);

}  // namespace millrace::detail
