"""Times read_csv and pandas.read_csv on long and on wide tables, and prints a JSON line for each.

added_mb is the growth of the process's peak memory. For Millrace it includes the pages of the mapped file.
"""

import argparse
import importlib.util
import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

# A workload's rows, and its columns of numbers. One column of a long table is read, and all those of a wide one.
WORKLOADS = {"long/10": (200_000, 6), "long": (2_000_000, 6), "wide/10": (100, 4_000), "wide": (100, 40_000)}


def write_table(path: Path, rows: int, names: list[str]) -> None:
    """A logger's file, with a time stamp and then numbers. A block of rows is repeated, which is quick to write."""
    draw = random.Random(0)
    with path.open("w") as file:
        file.write(",".join(["time", *names]) + "\n")
        block = [",".join(f"{draw.uniform(-50, 150):.4f}" for _ in names) for _ in range(60_000 // len(names))]
        for row in range(rows):
            file.write(
                f"2024-01-01 {row // 3600 % 24:02}:{row // 60 % 60:02}:{row % 60:02},{block[row % len(block)]}\n"
            )


def fastest(command: list[str], runs: int) -> dict[str, float]:
    results: list[dict[str, float]] = [json.loads(subprocess.check_output(command)) for _ in range(runs)]
    return min(results, key=lambda result: result["cpu_seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millrace", required=True, help="the program bench_tables")
    parser.add_argument("--runs", type=int, default=3, help="the fastest of this many counts (default: 3)")
    arguments = parser.parse_args()
    readers = {"millrace": [arguments.millrace]}
    if importlib.util.find_spec("pandas"):
        readers["pandas"] = [sys.executable, str(Path(__file__).parent / "peers" / "pandas_tables.py")]
    else:
        print("pandas is left out; set PYTHON to an interpreter that has it", file=sys.stderr)

    with tempfile.TemporaryDirectory() as folder:
        table, wanted = Path(folder, "table.csv"), Path(folder, "names.txt")
        for workload, (rows, columns) in WORKLOADS.items():
            names = [f"sensor_{column}" for column in range(columns)]
            chosen = names if workload.startswith("wide") else names[3:4]
            write_table(table, rows, names)
            wanted.write_text("\n".join(chosen))
            sizes = {"file_mb": table.stat().st_size / 1e6, "result_mb": 8 * rows * len(chosen) / 1e6}
            sums = []
            for reader, command in readers.items():
                cost = fastest([*command, str(table), str(wanted)], arguments.runs)
                sums.append(cost.pop("sum"))
                figures = {name: round(value, 3) for name, value in (sizes | cost).items()}
                print(json.dumps({"workload": workload, "reader": reader, **figures}), flush=True)
            if not math.isclose(sums[0], sums[-1], rel_tol=1e-9):
                sys.exit(f"the readers disagree on {workload}: their sums are {sums}")


if __name__ == "__main__":
    main()
