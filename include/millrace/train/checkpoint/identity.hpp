#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <millrace/core/description.hpp>
#include <millrace/data/batch.hpp>
#include <millrace/model/any_model.hpp>
#include <millrace/train/checkpoint/archive.hpp>
#include <millrace/train/run.hpp>
#include <string>
#include <vector>

// What makes a run the one that a checkpoint is from.
namespace millrace::detail {

/// Recognises a datastore: the names of all its samples, and the contents of a few.
struct DataIdentity {
  std::string listing;
  std::vector<double> contents;
};

/// Refuses a checkpoint of other data. `part` is "training" or "validation".
void require_data(Archive& archive, const DataIdentity& data, std::string_view part);

/// Appends two sums that change when values change or move, and hardly when the values are rounded differently.
void add_signature(std::vector<double>& sums, const AnyView& values);

/// Continues a checksum with a sample's name, from its file's own folder on. So a data set may be moved, or reached by
/// another path.
std::uint32_t add_name(std::uint32_t crc, std::string_view name);

template <class D>
DataIdentity identify_data(const D& data) {
  DataIdentity identity{text("the classes ", joined(class_names_of(data))), {}};
  if constexpr (Indexed<D>) {
    const auto size = static_cast<std::size_t>(data.size());
    std::uint32_t crc = 0;
    for (std::size_t i = 0; i < size; ++i) {
      crc = add_name(crc, sample_name(data, i));
      if constexpr (requires { data.files(), data.label(i); }) crc += static_cast<std::uint32_t>(data.label(i));
    }
    identity.listing += text('\n', size, " samples\na list of files, or a split, with the checksum ", crc);
    const std::size_t probes = std::min<std::size_t>(size, 16);
    for (std::size_t probe = 0; probe < probes; ++probe) {
      const std::size_t index = probe * (size - 1) / std::max<std::size_t>(probes - 1, 1);
      const ItemOf<D> sample = read_named(data, index, {.position = index});
      for (const AnyView& part : views_of(sample.input)) add_signature(identity.contents, part);
      for (const AnyView& part : views_of(sample.target)) add_signature(identity.contents, part);
    }
  }
  return identity;
}

struct Setting {
  const char* what;
  std::string value;
};

/// The options that decide the course of a run.
std::vector<Setting> settings_of(const TrainOptions& options, const ModelOptions& model, const std::string& precision);

template <class Rule>
std::string describe_rule(const Rule& rule) {
  return text(description_of(rule), " at a rate of ", rule.learning_rate, " and a decay of ", rule.weight_decay);
}

struct RunIdentity {
  std::vector<Setting> settings;
  std::vector<double> first_weights;  // none if they follow from earlier training
  DataIdentity data;
};

/// `loss` is the loss's description.
std::shared_ptr<const RunIdentity> identify(const RunState& run, DataIdentity data, const std::string& loss);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/checkpoint/identity.ipp>
#endif
