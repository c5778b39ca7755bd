// The library's heavy bodies, for a build without CMake. Compile this file once with -O2, link it, and give
// -DMILLRACE_COMPILED to it and to every file that includes Millrace. The CMake target `millrace::compiled` builds the
// four parts side by side instead.
#if !defined(MILLRACE_COMPILED)
#error "millrace: compile this file, and every file that includes Millrace, with -DMILLRACE_COMPILED"
#endif

// NOLINTBEGIN(bugprone-suspicious-include)
#include <millrace/compiled/data.cpp>
#include <millrace/compiled/instances.cpp>
#include <millrace/compiled/products.cpp>
#include <millrace/compiled/training.cpp>
// NOLINTEND(bugprone-suspicious-include)
