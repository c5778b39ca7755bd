#pragma once

#include <cstdint>
#include <millrace/evaluation/diagnosis.hpp>
#include <millrace/evaluation/evaluator.hpp>
#include <millrace/train/loading.hpp>

namespace millrace::detail {

MILLRACE_API LoaderOptions prepare_loading(AnyModel& model, const AnyDatastore& data, const TrainOptions& options) {
  check_option(options.epochs > 0, "the number of epochs", options.epochs, "positive");
  check_option(options.max_steps.value_or(1) > 0, "max_steps", options.max_steps.value_or(1), "positive");
  check_option(options.window.value_or(1) > 0, "the window", options.window.value_or(1), "positive");
  if (options.window && (options.accumulation > 1 || options.keep_on_device || options.augment_on_device))
    fail("a run with a window cannot also have accumulation, keep_on_device or augment_on_device");
  if (options.window && !model.takes_sequences())
    fail("a run with a window needs a model whose input is Input<dynamic, channels>");
  const Seed seed = model.options().seed;
  const std::uint64_t step = model.draw_position().step;
  LoaderOptions loading{.batch_size = options.batch_size,
                        .shuffle = options.shuffle,
                        .last_batch = options.last_batch,
                        .threads = options.loader_threads,
                        .depth = options.loader_depth,
                        .seed = step == 0 ? seed.value : Random(seed).branch(step).seed(),
                        .class_names = model.class_names()};
  if (model.class_names().empty()) model.set_class_names(data.class_names());
  loading = with_length_options(std::move(loading), model, !model.runs_on_host());
  loading.group_by_length = loading.group_by_length && options.group_by_length;
  return loading;
}

MILLRACE_API Shapes first_input_shapes(const AnyDatastore& data) {
  BatchSource batches(data, {.batch_size = 1, .shuffle = Shuffle::never, .threads = 0});
  batches.start_epoch(0);
  const AnyBatch* first = batches.next();
  if (first == nullptr) fail<DataError>("the datastore is empty");
  return sample_shapes(first->inputs());
}

MILLRACE_API std::string blame_by_reading(const AnyDatastore& data, LoaderOptions loading, Index epoch, Index step) {
  if (!data.size()) return text("The batch starts at sample ", step * loading.batch_size, " of the stream");
  loading.shard = {};
  loading.depth = 1;
  BatchSource batches(data, loading);
  batches.start_epoch(epoch, step);
  return blame_for_divergence(data, *batches.next());
}

}  // namespace millrace::detail
