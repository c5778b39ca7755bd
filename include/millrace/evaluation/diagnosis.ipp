#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/evaluation/diagnosis.hpp>
#include <millrace/nn/losses/targets.hpp>

namespace millrace::detail {

MILLRACE_API bool sample_is_finite(const AnyViews& batch, std::size_t position) {
  for (const AnyView& part : samples_of(batch, {to_index(position), to_index(position) + 1})) {
    for (Index i = 0, size = part.shape.elements(); part.element->is_real && i < size; ++i) {
      if (!std::isfinite(part[i])) return false;
    }
  }
  return true;
}

MILLRACE_API std::string blame_for_divergence(const AnyDatastore& data, const AnyBatch& batch) {
  constexpr std::size_t most_names = 8;
  std::vector<std::size_t> suspects;
  for (std::size_t i = 0; i < batch.indices().size(); ++i) {
    if (!sample_is_finite(batch.inputs(), i) || !sample_is_finite(batch.targets(), i))
      suspects.push_back(batch.indices()[i]);
  }
  std::string blame =
      suspects.empty() ? "The data is finite, so try a lower learning rate, clipping or scaled inputs. The batch was "
                       : "There is a NaN or an infinity in ";
  if (suspects.empty()) suspects = batch.indices();
  for (std::size_t i = 0; i < std::min(suspects.size(), most_names); ++i)
    blame += text(i > 0 ? ", " : "", data.name(suspects[i]));
  return suspects.size() > most_names ? text(blame, " and ", suspects.size() - most_names, " more") : blame;
}

MILLRACE_HOT_API void naming_samples(SampleNamer name, const std::vector<std::size_t>& indices,
                                     FunctionRef<void()> work) {
  try {
    work();
  } catch (const TargetError& error) {
    fail<DataError>(name(indices[error.position()]), ' ', error.cause());
  } catch (const ShapeError& error) {
    fail<ShapeError>(error.what(), " (in the batch that starts with ", name(indices[0]), ')');
  }
}

}  // namespace millrace::detail
