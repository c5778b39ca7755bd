#pragma once

#include <cstdint>
#include <millrace/core/error.hpp>

namespace millrace {

/// A limit on the gradients, applied before weight decay. Make one with the functions below.
struct Clipping {
  /// What is limited: nothing, the norm of all the gradients, that of each tensor's, or each element.
  enum class Kind : std::uint8_t { none, global_norm, tensor_norm, value };

  Kind kind = Kind::none;  ///< by default, nothing is clipped
  double limit = 0;        ///< the largest L2 norm or magnitude that is let through
};

namespace detail {

inline Clipping clipping(Clipping::Kind kind, double limit) {
  check_option(limit > 0, "the clipping limit", limit, "positive");
  return {kind, limit};
}

}  // namespace detail

/// Scales all gradients by one factor, so that their joint L2 norm is at most `limit`.
inline Clipping clip_global_norm(double limit) { return detail::clipping(Clipping::Kind::global_norm, limit); }

/// Scales each parameter tensor's gradient so that its own L2 norm is at most `limit`.
inline Clipping clip_tensor_norm(double limit) { return detail::clipping(Clipping::Kind::tensor_norm, limit); }

/// Holds each element between `-limit` and `limit`.
inline Clipping clip_value(double limit) { return detail::clipping(Clipping::Kind::value, limit); }

}  // namespace millrace
