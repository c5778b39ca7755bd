"""Times one call of pandas.read_csv, as bench/tables.cpp times Millrace's, and prints a JSON line."""

import argparse
import importlib
import json
import time
from pathlib import Path


def peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("names", type=Path, help="a file with a wanted column on each line")
    arguments = parser.parse_args()
    names = arguments.names.read_text().splitlines()
    pandas = importlib.import_module("pandas")  # by name, because the type checker runs where pandas is not installed

    before, cpu_start, start = peak_megabytes(), time.process_time(), time.perf_counter()
    table = pandas.read_csv(arguments.table, usecols=names, dtype="float64")
    cost = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
    print(json.dumps({**cost, "added_mb": peak_megabytes() - before, "sum": float(table.to_numpy().sum())}))


if __name__ == "__main__":
    main()
