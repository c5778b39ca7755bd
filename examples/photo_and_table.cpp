// Predicts some columns of a table from each row's photo, and perhaps from some of its other columns.

#include "flags/photo_and_table.hpp"

#include <cstddef>
#include <filesystem>
#include <iostream>
#include <millrace/image.hpp>
#include <millrace/millrace.hpp>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "common/image_reading.hpp"
#include "common/parts.hpp"

namespace mr = millrace;

namespace {

template <int Filters>
using Block = mr::Sequential<mr::Conv2d<Filters, 3, mr::NoBias>, mr::BatchNorm, mr::ReLU, mr::MaxPool<2>>;

// One branch sums up what is in the photo, and the other keeps where it is.
using Tower = mr::Sequential<Block<16>, Block<32>, Block<48>, mr::Conv2d<64, 3>, mr::ReLU,
                             mr::Concat<mr::GlobalAveragePool, mr::Sequential<mr::Conv2d<4, 1>, mr::Flatten>>,
                             mr::Dense<32, mr::FanInUniform>>;

// `Rescale` gives the outputs in the targets' own units.
using Head =
    mr::Sequential<mr::Dense<128, mr::FanInUniform>, mr::SiLU, mr::Dense<mr::dynamic, mr::FanInUniform>, mr::Rescale>;

using Photo = mr::Input<mr::dynamic, mr::dynamic, mr::dynamic>;

template <class Backend>
using FromPhoto = mr::Model<Photo, mr::Sequential<Tower, Head>, Backend>;

// `Each` gives the photo to the tower and leaves the numbers as they are, and `Join` puts the two results together.
template <class Backend>
using FromBoth = mr::Model<mr::Inputs<Photo, mr::Input<mr::dynamic>>,
                           mr::Sequential<mr::Each<Tower, mr::Identity>, mr::Join, Head>, Backend>;

/// Divides each target's error by its variance, so that the target with the largest units does not drown the others.
mr::WeightedMSE even_loss(const auto& model) {
  mr::WeightedMSE loss;
  for (const double deviation : model.parameters().read(model.layers().back().path + ".scale"))
    loss.weights.push_back(1 / (deviation * deviation));
  return loss;
}

/// `inputs_of(table, photos)` gives a datastore of the model's inputs, whose types are `Stored`.
template <class Model, class... Stored>
void train_and_test(const auto& inputs_of, const auto& device, const Flags& flags) {
  const auto reading = example::ImageReading::for_flags(flags.images);
  const auto open = [&](const std::string& file) {
    // The table joins each row to its photo by name, so the order of the rows and of the files does not matter.
    const mr::FileTable table = flags.open_table(file);
    const auto photos = mr::table_images<float>(table, reading.options) | mr::resize(flags.size, flags.size);
    return mr::combine(inputs_of(table, photos), table.numbers(flags.targets)) | mr::cache();
  };
  const auto fifth = [&](const auto& rows) { return mr::split(rows, 0.8, flags.seed); };
  const auto data = example::checked_parts(open(flags.arguments[0]), open, fifth, flags.skip_bad, flags);

  Model model({.seed = flags.seed, .widths = {flags.targets.size()}, .notes = flags.noted(reading.notes)}, device);
  mr::fit_scaling(model, data.fit, flags.scaling.applied_to({}));
  const std::vector<mr::Metric> metrics{mr::mae(), mr::r_squared(), mr::rmse()};
  const mr::History history = mr::train(
      model, data.fit, even_loss(model), mr::AdamW{.learning_rate = flags.learning_rate},
      flags.with_loading({.epochs = flags.epochs, .batch_size = flags.batch_size, .schedule = mr::cosine_schedule()}),
      mr::validate_on(data.validation, {.metrics = metrics}), flags.callbacks(data.validation), flags.parallel());
  flags.finish<Stored...>(model, history);

  if (!flags.predictions.empty()) {
    mr::Predictions predictions = mr::predict_all(model, data.test);
    predictions.outputs[0].names = flags.targets;
    mr::write_csv(predictions, flags.predictions);
  }
  const mr::Evaluation result = mr::evaluate(model, data.test, even_loss(model), {.metrics = metrics});
  std::cout << "samples=" << data.samples << " mae=" << result.measure("mae") << " r2=" << result.measure("r2")
            << " rmse=" << result.measure("rmse") << '\n';
}

/// `input_of(photo, numbers)` gives one sample as the model takes it.
template <class Model>
void predict(const auto& input_of, const auto& device, const Flags& flags) {
  auto model = flags.saved_model<Model>(device);
  const auto reading = example::ImageReading::for_model(model, flags.images);
  const auto prepare = mr::resize(model.input_shape()[0], model.input_shape()[1]);
  example::PredictionTable predictions(flags, flags.targets);
  const auto add = [&](const std::filesystem::path& photo, const mr::Tensor<double>& numbers) {
    predictions.attempt(photo.string(), [&] {
      const auto values = mr::predict<double>(model, input_of(reading.template read<float>(photo) | prepare, numbers));
      predictions.print_and_add(photo.string(), {values.begin(), values.end()});
    });
  };
  for (const example::InputFile& file : flags.sources()) {
    predictions.attempt(file.path.string(), [&] {
      if (!Flags::is_table(file.path)) return add(file.path, {});
      const mr::FileTable table = flags.open_table(file.path);
      const auto numbers = flags.inputs.empty() ? std::nullopt : std::optional(table.numbers<double>(flags.inputs));
      for (std::size_t row = 0; row < table.size(); ++row)
        add(table.file(row), numbers ? numbers->read(row) : mr::Tensor<double>());
    });
  }
  predictions.finish("predicted");
}

template <class Backend>
void from_photo(const Backend& device, const Flags& flags) {
  const auto input_of = [](mr::Tensor<float> photo, const mr::Tensor<double>& /*numbers*/) { return photo; };
  if (flags.predicts()) return predict<FromPhoto<Backend>>(input_of, device, flags);
  const auto inputs_of = [](const mr::FileTable& /*table*/, const auto& photos) { return photos; };
  train_and_test<FromPhoto<Backend>, float>(inputs_of, device, flags);
}

template <class Backend>
void from_both(const Backend& device, const Flags& flags) {
  const auto input_of = [](const auto& photo, const auto& numbers) { return std::tuple(photo, numbers); };
  if (flags.predicts()) return predict<FromBoth<Backend>>(input_of, device, flags);
  const auto inputs_of = [&](const mr::FileTable& table, const auto& photos) {
    return mr::zip(photos, table.numbers<double>(flags.inputs));
  };
  train_and_test<FromBoth<Backend>, float, double>(inputs_of, device, flags);
}

void run(const Flags& flags) {
  flags.on_device(
      [&](const auto& device) { flags.inputs.empty() ? from_photo(device, flags) : from_both(device, flags); });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, run>(count, arguments); }
