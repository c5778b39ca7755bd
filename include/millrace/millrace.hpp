#pragma once

// The whole core: all of train.hpp, with the solvers, replicas, reports, time series and PyTorch's weights.
#include <millrace/core/requirements.hpp>

// IWYU pragma: begin_exports
#include <iostream>
#include <millrace/instances/replicas.hpp>
#include <millrace/interop/pytorch.hpp>
#include <millrace/parallel/replicas.hpp>
#include <millrace/report/history_csv.hpp>
#include <millrace/report/report.hpp>
#include <millrace/series/closed_loop.hpp>
#include <millrace/series/simulate.hpp>
#include <millrace/solve/solve.hpp>
#include <millrace/train.hpp>
// IWYU pragma: end_exports
