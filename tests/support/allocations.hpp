#pragma once

namespace test {

/// The calls of `operator new` so far, on any thread. A program that asks links allocations.cpp.
long allocations();

}  // namespace test
