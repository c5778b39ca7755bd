// Times one call of read_csv. tables.py writes the files, and runs this program and its pandas peer.

#include <chrono>
#include <ctime>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <millrace/io/csv.hpp>
#include <numeric>

#include "common/command_line.hpp"

namespace mr = millrace;

namespace {

/// The figure of getrusage would not do, because it starts at the peak of the parent process.
double peak_megabytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}

void run(int count, char** arguments) {
  example::CommandLine command_line(
      "bench_tables TABLE NAMES: reads the columns that the file NAMES has on its lines.");
  std::vector<std::string> files;
  command_line.positional(files);
  if (!command_line.parse(count, arguments)) return;
  if (files.size() != 2) throw mr::Error("give TABLE and NAMES; see --help");
  mr::CsvOptions options;
  std::ifstream names(files[1]);
  for (std::string name; std::getline(names, name);) options.columns.push_back(name);

  const double before = peak_megabytes();
  const std::clock_t cpu_start = std::clock();
  const auto start = std::chrono::steady_clock::now();
  const auto table = mr::read_csv<double>(files[0], options);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cout << std::setprecision(12) << R"({"seconds": )" << elapsed.count() << R"(, "cpu_seconds": )"
            << static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC << R"(, "added_mb": )"
            << peak_megabytes() - before << R"(, "sum": )" << std::accumulate(table.begin(), table.end(), 0.0) << "}\n";
}

}  // namespace

int main(int count, char** arguments) { return example::guarded(run, count, arguments); }
