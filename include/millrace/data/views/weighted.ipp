#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/data/views/weighted.hpp>

namespace millrace::detail {

MILLRACE_API std::shared_ptr<const std::vector<double>> share_weights(std::vector<double> weights) {
  return std::make_shared<const std::vector<double>>(std::move(weights));
}

}  // namespace millrace::detail
