#pragma once

// The build compiles this once, and puts it before the tests and the examples.
#include <millrace/millrace.hpp>
