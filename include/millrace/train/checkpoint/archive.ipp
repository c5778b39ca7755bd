#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/train/checkpoint/archive.hpp>

namespace millrace {

MILLRACE_API void Archive::operator()(std::string_view key, std::vector<double>& numbers) {
  if (saving()) put(key, "F64", {numbers.size()}, std::as_bytes(std::span(numbers)));
  if (restoring() && has(key)) numbers = saved_numbers(key);
}

MILLRACE_API void Archive::operator()(std::string_view key, std::string& words) {
  if (saving()) put(key, "U8", {words.size()}, std::as_bytes(std::span(words)));
  if (restoring() && has(key)) words = saved_text(key);
}

MILLRACE_API void Archive::require(std::string_view what, std::string value) {
  if (saving()) return (*this)(what, value);
  if (!has(what)) return;
  std::string_view theirs = saved_text(what);
  std::string_view ours = value;
  if (theirs == ours) return;
  const auto first_line = [](std::string_view all) { return all.substr(0, all.find('\n')); };
  while (first_line(theirs) == first_line(ours) && !(theirs.empty() && ours.empty())) {
    for (std::string_view* all : {&theirs, &ours})
      all->remove_prefix(std::min(first_line(*all).size() + 1, all->size()));
  }
  theirs = first_line(theirs);
  ours = first_line(ours);
  refuse(detail::text(what, " was \"", detail::excerpt(theirs, ours), "\" there, and is \"",
                      detail::excerpt(ours, theirs), "\" here"));
}

MILLRACE_API void Archive::require_close(std::string_view what, std::vector<double> values) {
  if (saving()) return (*this)(what, values);
  if (!has(what)) return;
  const std::vector<double> saved = saved_numbers(what);
  if (saved.empty()) return;
  const auto close = [](double a, double b) { return !(std::abs(a - b) > 1e-4 * std::max(std::abs(a), std::abs(b))); };
  if (!std::equal(saved.begin(), saved.end(), values.begin(), values.end(), close))
    refuse(detail::text(what, " differ"));
}

MILLRACE_API void Archive::refuse(const std::string& difference) const {
  detail::fail_file(file_, "it is from another run: ", difference,
                    "; use another folder, or empty this one to start afresh");
}

MILLRACE_API std::vector<double> Archive::saved_numbers(std::string_view key) const {
  const Tensor<double> values = saved_tensor(key);
  return {values.begin(), values.end()};
}

}  // namespace millrace
