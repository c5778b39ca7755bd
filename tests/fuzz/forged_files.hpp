#pragma once

#include <algorithm>
#include <cstdlib>
#include <millrace/model/model_format.hpp>
#include <millrace/train.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "fuzz/parser.hpp"

// Models and checkpoints have checksums, which no random change gets past. So an input here is the name of one entry
// and a new value for it, and a good file is written again with that value and the right checksum.
namespace fuzz {

using Forged =
    mr::Model<mr::Inputs<mr::Input<mr::dynamic>, mr::Input<2>>,
              mr::Sequential<mr::Join, mr::Dense<mr::dynamic>, mr::Heads<mr::Identity, mr::Dense<2>>>, mr::Cpu>;

inline const mr::Cpu& one_thread() {
  static const mr::Cpu cpu({.threads = 1});
  return cpu;
}

inline void run_in(const std::filesystem::path& folder) {
  const auto numbers = mr::items(mr::Tensor<float>({2, 2}, {0, 1, 1, 0}));
  const auto data = mr::combine(mr::zip(numbers, numbers), mr::zip(numbers, mr::items(std::vector{0, 1})));
  Forged model({.input = {2}, .class_names = {"a", "b"}, .scaling = {.mean = {0.5}, .deviation = {2, 3}}},
               one_thread());
  model.set_layer_rates({{"1", 0.5}});
  mr::emit_warning({"own", "words"});
  mr::train(model, data, mr::losses(mr::BinaryCrossEntropy{}, mr::CrossEntropy{}), mr::Adam{},
            {.epochs = 2, .batch_size = 2, .loader_threads = 0, .progress = mr::Progress::silent},
            mr::validate_on(data), mr::checkpoint_to(folder));
}

/// It is from the middle of its run, and it also loads as a model.
inline const detail::SafetensorsFile& good_checkpoint() {
  static const detail::SafetensorsFile file = [] {
    const test::ScratchFolder folder;
    run_in(folder.path());
    return detail::SafetensorsFile(folder / "step-1.checkpoint");
  }();
  return file;
}

inline void parse_model(detail::Bytes bytes) {
  static const test::ScratchFolder folder;
  const auto [key, value] = with_argument(bytes);
  std::vector<detail::MetadataEntry> metadata{{key, std::string(detail::as_text(value))}};
  for (const detail::MetadataEntry& entry : good_checkpoint().metadata()) {
    if (entry.key != key && entry.key != "checksum") metadata.push_back(entry);
  }
  metadata.push_back({"checksum", detail::model_checksum(good_checkpoint().tensors(), metadata)});
  detail::write_safetensors(folder / "model", good_checkpoint().tensors(), metadata);
  Forged model({}, one_thread());
  mr::load(model, folder / "model");
}

/// The value is a list of numbers.
inline void parse_checkpoint(detail::Bytes bytes) {
  const auto [name, value] = with_argument(bytes);
  std::vector<double> numbers;
  std::istringstream words{std::string(detail::as_text(value))};
  for (std::string word; words >> word;) numbers.push_back(std::strtod(word.c_str(), nullptr));
  std::vector<detail::StoredTensor> tensors = good_checkpoint().tensors();
  const auto entry = std::ranges::find(tensors, name, &detail::StoredTensor::name);
  if (entry == tensors.end()) throw mr::FileError("input", "it names no entry");
  *entry = {name, "F64", {numbers.size()}, std::as_bytes(std::span(numbers))};

  const test::ScratchFolder folder;
  detail::write_versioned(folder / "step-1.checkpoint", detail::checkpoint_format, detail::checkpoint_format_version,
                          tensors, {});
  try {
    run_in(folder.path());
  } catch (const mr::Error& error) {  // Numbers that can be read may still fail the run, as by making it diverge.
    throw mr::FileError(folder.path(), error.what());
  }
}

inline std::vector<Parser> forged_files() {
  std::vector<std::string> entries{"note.by\nme"};
  for (const detail::MetadataEntry& entry : good_checkpoint().metadata()) {
    if (entry.key != "checksum") entries.push_back(entry.key + '\n' + entry.value);
  }
  std::vector<std::string> lists;
  for (const char* name : {"history", "warnings", "layers' rates", "position", "input", "input.1", "missed updates"}) {
    const auto numbers = detail::decode_doubles(good_checkpoint().at(name), "checkpoint");
    lists.push_back(name + "\n"s);
    for (const double number : numbers) lists.back() += detail::text(number, ' ');
  }
  return {{"model", parse_model, entries}, {"checkpoint", parse_checkpoint, lists}};
}

}  // namespace fuzz
