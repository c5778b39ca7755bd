#pragma once

#include <filesystem>
#include <millrace/evaluation/predictions.hpp>

namespace millrace {

/// Writes a row for each sample, starting with its name.
///
/// - Classes give `predicted`, `actual`, and `probability_NAME` for each class.
/// - Labels give `probability_NAME` and `actual_NAME` for each label.
/// - Values give `predicted_NAME` and `actual_NAME` for each column.
///
/// With several outputs, their headings start with `output_0_`, `output_1_` and so on.
void write_csv(const Predictions& predictions, const std::filesystem::path& file);

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/predictions_csv.ipp>
#endif
