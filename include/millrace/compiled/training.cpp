// The compiled part of every other folder, apart from the templates on the scalar type.
#include <millrace/backend/cpu/cpu.ipp>
#include <millrace/backend/cpu/grid_loops.ipp>
#include <millrace/backend/cpu/precision_log.ipp>
#include <millrace/backend/parameters.ipp>
#include <millrace/backend/weight_cache.ipp>
#include <millrace/backend/with_device.ipp>
#include <millrace/engine/backward.ipp>
#include <millrace/engine/fusions.ipp>
#include <millrace/engine/graph.ipp>
#include <millrace/engine/lengths.ipp>
#include <millrace/engine/listing.ipp>
#include <millrace/engine/lowering.ipp>
#include <millrace/engine/network.ipp>
#include <millrace/engine/planner.ipp>
#include <millrace/engine/rewrites.ipp>
#include <millrace/engine/segments.ipp>
#include <millrace/engine/storage.ipp>
#include <millrace/engine/table_limits.ipp>
#include <millrace/evaluation/case_dice.ipp>
#include <millrace/evaluation/confusion_matrix.ipp>
#include <millrace/evaluation/curves.ipp>
#include <millrace/evaluation/diagnosis.ipp>
#include <millrace/evaluation/evaluation.ipp>
#include <millrace/evaluation/evaluation_sums.ipp>
#include <millrace/evaluation/measure_scaling.ipp>
#include <millrace/evaluation/metrics.ipp>
#include <millrace/evaluation/predictions.ipp>
#include <millrace/evaluation/predictions_csv.ipp>
#include <millrace/inspect/inspection.ipp>
#include <millrace/inspect/maps.ipp>
#include <millrace/interop/pytorch.ipp>
#include <millrace/model/any_model.ipp>
#include <millrace/model/feature_cache.ipp>
#include <millrace/model/gradient_check.ipp>
#include <millrace/model/input_type.ipp>
#include <millrace/model/load_part.ipp>
#include <millrace/model/model_format.ipp>
#include <millrace/model/predict.ipp>
#include <millrace/model/predict_tiled.ipp>
#include <millrace/model/save.ipp>
#include <millrace/model/summary.ipp>
#include <millrace/model/tiling.ipp>
#include <millrace/nn/layer.ipp>
#include <millrace/nn/layers/windows.ipp>
#include <millrace/nn/losses/targets.ipp>
#include <millrace/nn/trace.ipp>
#include <millrace/optim/schedules.ipp>
#include <millrace/parallel/across_ranks.ipp>
#include <millrace/parallel/broadcast_history.ipp>
#include <millrace/parallel/in_process.ipp>
#include <millrace/report/history_csv.ipp>
#include <millrace/report/report.ipp>
#include <millrace/report/samples.ipp>
#include <millrace/train/callbacks/checkpoints.ipp>
#include <millrace/train/callbacks/early_stop.ipp>
#include <millrace/train/callbacks/validation.ipp>
#include <millrace/train/callbacks/watch.ipp>
#include <millrace/train/checkpoint/archive.ipp>
#include <millrace/train/checkpoint/identity.ipp>
#include <millrace/train/history.ipp>
#include <millrace/train/loading.ipp>
#include <millrace/train/loop.ipp>
#include <millrace/train/progress.ipp>
#include <millrace/train/resources.ipp>
#include <millrace/train/setup_checks.ipp>
#include <millrace/train/windows.ipp>

namespace millrace::detail::cpu {

template const double* reduce_runs(Machine&, const Grid&, Index, Index, FunctionRef<void(const Run&, float*, Index)>);
template const double* reduce_runs(Machine&, const Grid&, Index, Index, FunctionRef<void(const Run&, double*, Index)>);

}  // namespace millrace::detail::cpu
