#pragma once

#include <string>
#include <typeinfo>

namespace millrace::detail {

/// A loss's or an update rule's `description()`, or else its type's name. A checkpoint stores the text, to
/// detect a change of options on resuming.
template <class Options>
std::string description_of([[maybe_unused]] const Options& options) {
  if constexpr (requires { options.description(); }) {
    return options.description();
  } else {
    return typeid(Options).name();
  }
}

}  // namespace millrace::detail
