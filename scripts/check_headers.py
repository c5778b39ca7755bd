"""Checks that includes run one way between the library's folders, and that each header compiles by itself.

usage: check_headers.py COMPILER [FLAG...], where the compiler is a clang

The headers that many include are precompiled, and each other one starts from the largest of those that it includes.
That shows it nothing that it would not see anyway.

Each .hpp and each .ipp file is compiled with MILLRACE_COMPILED. Header-only mode adds only each header's own .ipp file
at its end, which is sound because the includes form no other cycle.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

LIBRARY = Path(__file__).resolve().parent.parent / "include" / "millrace"

# A folder may include from these, and from all that they may. docs/architecture.md has the same table.
USES: dict[str, list[str]] = {
    "core": [],
    "backend": ["core"],
    "io": ["core"],
    "nn": ["backend"],
    "optim": ["backend"],
    "data": ["io"],
    "networks": ["nn"],
    "engine": ["nn"],
    "model": ["engine", "io"],
    "evaluation": ["model", "data"],
    "train": ["evaluation", "optim"],
    "report": ["train"],
    "solve": ["train"],
    "interop": ["train"],
    "parallel": ["solve"],
    "series": ["solve", "networks"],
    "instances": ["parallel"],
}
# These see the Backend concept, and no backend.
GENERIC = ("nn/", "optim/", "networks/", "engine/", "model/", "evaluation/", "train/", "interop/")


@cache
def included_by(header: str) -> list[str]:
    """The headers that a file includes. A header's .ipp files are not among them."""
    return re.findall(r"^#include <millrace/(.+\.hpp)>", (LIBRARY / header).read_text(), re.MULTILINE)


@cache
def included_in_header_only_mode(header: str) -> list[str]:
    definitions = re.findall(r"^#include <millrace/(.+\.ipp)>", (LIBRARY / header).read_text(), re.MULTILINE)
    return included_by(header) + [other for file in definitions for other in included_by(file) if other != header]


def closure_of(header: str, includes: Callable[[str], list[str]] = included_by) -> set[str]:
    found: set[str] = set()
    waiting = [header]
    while waiting:
        new = set(includes(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def may_use(folder: str, other: str) -> bool:
    return folder == other or any(may_use(below, other) for below in USES[folder])


def layering_faults(header: str) -> list[str]:
    if "/" not in header:
        return []
    in_cycle = header in closure_of(header, included_in_header_only_mode)
    faults = [f"{header} includes itself, through others"] if in_cycle else []
    for other in included_by(header):
        names_backend = header.startswith(GENERIC) and other.startswith(("backend/cpu/", "backend/cuda/"))
        if names_backend or not may_use(header.split("/")[0], other.split("/")[0]):
            faults.append(f"{header} must not include {other}")
    return faults


def compile_faults(headers: list[str], compiler: list[str], folder: Path) -> list[str]:
    uses = Counter(other for header in headers for other in included_by(header))
    weights = {header: len(closure_of(header)) for header in headers if uses[header] >= 4}

    def wrapper(header: str) -> Path:
        return folder / header.replace("/", "-")

    def fault(header: str) -> str:
        wrapper(header).write_text(f"#include <millrace/{header}>\n")
        command = [*compiler, f"-I{LIBRARY.parent}", "-DMILLRACE_COMPILED", "-x", "c++-header", str(wrapper(header))]
        if header in weights:
            command += ["-fpch-instantiate-templates", "-o", f"{wrapper(header)}.pch"]
        else:
            command += ["-fsyntax-only"]
            if bases := sorted(closure_of(header) & weights.keys()):
                command += ["-include-pch", f"{wrapper(max(bases, key=weights.__getitem__))}.pch"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return f"{header} does not compile by itself:\n{done.stderr}" if done.returncode else ""

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        faults = list(filter(None, pool.map(fault, weights)))
        return faults or list(filter(None, pool.map(fault, sorted(set(headers) - weights.keys()))))


def main() -> None:
    headers = sorted(path.relative_to(LIBRARY).as_posix() for path in LIBRARY.rglob("*.[hi]pp"))
    faults = [fault for header in headers for fault in layering_faults(header)]
    if not faults:
        with tempfile.TemporaryDirectory() as folder:
            headers.remove("cuda.hpp")  # which needs nvcc
            faults = compile_faults(headers, sys.argv[1:], Path(folder))
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
