"""Times the rebuild of two small programs after an edit, and prints the least time of each as JSON lines.

A rebuild compiles the program's one file and links it. The programs are the README's and predict_only.cpp.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMPILER = [os.environ.get("CXX", "g++"), "-std=c++20", "-O2", "-pthread"]
COMPILED = [f"-I{ROOT / 'include'}", "-DMILLRACE_COMPILED"]


def seconds_for(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([*COMPILER, *arguments], check=True)
    return time.perf_counter() - start


def build_library(folder: Path) -> list[str]:
    parts = sorted((ROOT / "include/millrace/compiled").glob("*.cpp"))
    objects = [str(folder / f"{part.stem}.o") for part in parts]
    commands = [[*COMPILED, "-c", str(part), "-o", out] for part, out in zip(parts, objects, strict=True)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        total = sum(pool.map(seconds_for, commands))
    print(json.dumps({"program": "the library, once", "mode": "compiled", "seconds": round(total, 1)}), flush=True)
    return objects


def precompile_header(folder: Path) -> list[str]:
    """Does what CMake's target_precompile_headers does."""
    header = folder / "precompiled.hpp"
    header.write_text("#include <millrace/millrace.hpp>\n")
    seconds = seconds_for([*COMPILED, "-x", "c++-header", str(header), "-o", f"{header}.gch"])
    print(json.dumps({"program": "the header, once", "mode": "precompiled", "seconds": round(seconds, 1)}), flush=True)
    return ["-Werror=invalid-pch", "-include", str(header)]


def check_out_headers(commit: str, folder: Path) -> list[str]:
    archive = subprocess.run(["git", "archive", commit, "include"], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", str(folder)], input=archive.stdout, check=True)
    return [f"-I{folder / 'include'}"]


def measure(folder: Path, against: str | None, rounds: int) -> None:
    readme = folder / "readme.cpp"
    readme.write_text(re.findall(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[0])
    compiled = [*COMPILED, *build_library(folder)]
    modes = {
        "precompiled": [*compiled, *precompile_header(folder)],
        "compiled": compiled,
        "header-only": [f"-I{ROOT / 'include'}"],
    }
    if against:
        modes[against] = check_out_headers(against, folder)
    for program in (readme, ROOT / "bench/predict_only.cpp"):
        times: dict[str, list[float]] = {mode: [] for mode in modes}
        for _ in range(rounds):  # The modes take turns, so that a busy machine slows them alike.
            for mode, arguments in modes.items():
                times[mode].append(seconds_for([str(program), *arguments, "-o", str(folder / "program")]))
        for mode in modes:
            line = {"program": program.stem, "mode": mode, "seconds": round(min(times[mode]), 2)}
            if against:
                line["ratio"] = round(min(times[mode]) / min(times[against]), 3)
            print(json.dumps(line), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run compile", description=__doc__)
    parser.add_argument("--against", metavar="COMMIT", help="also time that commit's headers, and give ratios to them")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N", help="default: 3")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        try:
            measure(Path(folder), arguments.against, arguments.rounds)
        except subprocess.CalledProcessError as error:
            parser.exit(1, f"error: {error.cmd[0]} failed\n")


if __name__ == "__main__":
    main()
