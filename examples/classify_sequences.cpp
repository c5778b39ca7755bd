// Classifies sequences of any length: sound files in a folder for each class, or the rows of a long table.

#include "flags/classify_sequences.hpp"

#include <filesystem>
#include <iostream>
#include <map>
#include <millrace/audio.hpp>
#include <millrace/millrace.hpp>
#include <string>
#include <vector>

#include "common/parts.hpp"

namespace mr = millrace;

namespace {

using Head = mr::Dense<mr::dynamic, mr::FanInUniform>;
using Gru = mr::Sequential<mr::GRU<64, mr::Bidirectional, mr::LastStep>, Head>;
using Lstm = mr::Sequential<mr::LSTM<64, mr::Bidirectional, mr::LastStep>, Head>;
using Convolutions =
    mr::Sequential<mr::Repeat<3, mr::Conv1d<64, 5>, mr::LayerNorm, mr::ReLU>, mr::GlobalAveragePool, Head>;
using Transformer = mr::Sequential<mr::Conv1d<64, 3>, mr::SinusoidalPositions,
                                   mr::Repeat<2, mr::TransformerBlock<64, 4, mr::Dropout<0.1>>>, mr::LayerNorm,
                                   mr::GlobalAveragePool, Head>;

/// Calls `program(model)` with a new model of the network that the flags name.
void with_model(const Flags& flags, const mr::ModelOptions& options, const auto& program) {
  flags.on_device([&]<class Backend>(const Backend& device) {
    const auto with = [&]<class Net>(Net /*network*/) {
      program(mr::Model<mr::Input<mr::dynamic, mr::dynamic>, Net, Backend>(options, device));
    };
    if (flags.network == "gru") return with(Gru{});
    if (flags.network == "lstm") return with(Lstm{});
    if (flags.network == "conv") return with(Convolutions{});
    if (flags.network == "transformer") return with(Transformer{});
    throw mr::Error("there is no network named \"" + flags.network + "\"; there are gru, lstm, conv and transformer");
  });
}

/// `open(path)` gives a datastore of length x channels. Nothing here pads or sorts the sequences: `train` and
/// `evaluate` do that. The `notes` are saved with the model, and tell `predict` how to prepare a sequence.
void train_on(const auto& all, const auto& open, std::map<std::string, std::string> notes, const Flags& flags) {
  example::require_two_classes(all, flags.arguments[0]);
  const auto data = example::checked_parts(all, open, example::tenth_of_each_class(flags), flags.skip_bad, flags);
  notes["network"] = flags.network;
  with_model(flags, {.seed = flags.seed, .class_names = all.class_names(), .notes = notes}, [&](auto model) {
    mr::fit_scaling(model, data.fit, flags.scaling.applied_to({}));
    const mr::History history =
        mr::train(model, data.fit, mr::CrossEntropy{}, mr::Adam{.learning_rate = flags.learning_rate},
                  flags.with_loading({.epochs = flags.epochs,
                                      .batch_size = flags.batch_size,
                                      .schedule = mr::cosine_schedule(),
                                      .clipping = mr::clip_global_norm(1)}),
                  mr::validate_on(data.validation), flags.callbacks(data.validation), flags.parallel());
    flags.finish<float>(model, history, {.lengths = true});
    example::print_scores(model, data, flags.batch_size, flags);
  });
}

void train_on_sounds(const Flags& flags) {
  const mr::AudioFolder training = mr::audio_folder(flags.arguments[0], {}, flags.audio);
  const auto features = mr::log_mel(training.rate()) | mr::cache();
  const auto open = [&](const std::string& folder) {
    const mr::AudioFolder sounds = mr::audio_folder(folder, {}, flags.audio);
    if (sounds.rate() != training.rate()) {
      throw mr::DataError("the sampling rate of " + folder + " is " + std::to_string(sounds.rate()) +
                          " Hz, but that of " + flags.arguments[0] + " is " + std::to_string(training.rate()) +
                          " Hz; give --rate, to resample all the files to one");
    }
    if (sounds.channels() != training.channels())
      throw mr::DataError(folder + " and " + flags.arguments[0] + " have different numbers of channels; give --mono");
    return sounds | features;
  };
  train_on(training | features, open,
           {{"rate", std::to_string(training.rate())}, {"channels", std::to_string(training.channels())}}, flags);
}

void train_on_tables(const Flags& flags) {
  const mr::SequenceTable training(flags.arguments[0], flags.id, flags.table);
  std::vector<std::string> others = flags.ignored;
  others.push_back(flags.label);
  const std::vector<std::string> inputs = training.columns_except(others);
  std::cout << "inputs: " << mr::printable(example::joined(inputs, ' ')) << '\n';
  const auto samples = [&](const mr::SequenceTable& table) {
    return mr::combine(table.steps(inputs), table.classes(flags.label));
  };
  const auto open = [&](const std::string& file) { return samples({file, flags.id, flags.table}); };
  train_on(samples(training), open, {{"id", flags.id}, {"inputs", example::joined(inputs, '\n')}}, flags);
}

void classify_sounds(auto& model, const Flags& flags) {
  const auto features = mr::log_mel(flags.audio.rate);
  example::classify_files(model, flags, mr::audio_extensions(), [&](const std::filesystem::path& file) {
    return mr::read_audio(file, flags.audio).samples | features;
  });
}

void classify_tables(auto& model, const Flags& flags) {
  const std::vector<std::string> inputs = example::parts_of(model.options().notes.at("inputs"), '\n');
  example::PredictionTable predictions(flags, model.class_names(), mr::PredictionKind::classes);
  for (const example::InputFile& file : flags.files({"csv", "tsv", "txt"})) {
    predictions.attempt(file.path.string(), [&] {
      const auto sequences = mr::SequenceTable(file.path, flags.id, flags.table).steps(inputs);
      for (std::size_t i = 0; i < sequences.size(); ++i)
        example::add_class(predictions, model, sequences.name(i), [&] { return sequences.read(i); });
    });
  }
  predictions.finish("predicted");
}

void train_or_predict(const Flags& flags) {
  if (!flags.predicts()) return flags.reads_tables ? train_on_tables(flags) : train_on_sounds(flags);
  with_model(flags, {}, [&](auto model) {
    mr::load(model, flags.weights);
    flags.reads_tables ? classify_tables(model, flags) : classify_sounds(model, flags);
  });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, train_or_predict>(count, arguments); }
