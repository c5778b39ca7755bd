"""Checks that includes run one way between the library's folders, and that each header compiles by itself.

usage: check_headers.py COMPILER [FLAG...], where the compiler is a clang

The standard library's headers are precompiled, so a missing include of one of those goes unnoticed here.

Each .hpp and each .ipp file is compiled with MILLRACE_COMPILED. Header-only mode adds only each header's own .ipp file
at its end, which is sound because the includes form no other cycle.
"""

import os
import re
import subprocess
import sys
import tempfile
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
    "inspect": ["model", "data"],
    "train": ["evaluation", "optim"],
    "report": ["train", "inspect"],
    "solve": ["train"],
    "interop": ["train"],
    "parallel": ["solve"],
    "series": ["solve", "networks"],
    "instances": ["parallel", "inspect"],
}
# These see the Backend concept, and no backend.
GENERIC = ("nn/", "optim/", "networks/", "engine/", "model/", "evaluation/", "inspect/", "train/", "interop/")


@cache
def included_by(header: str) -> list[str]:
    """The headers that a file includes. A header's .ipp files are not among them."""
    return re.findall(r"^#include <millrace/(.+\.hpp)>", (LIBRARY / header).read_text(), re.MULTILINE)


@cache
def included_in_header_only_mode(header: str) -> list[str]:
    definitions = re.findall(r"^#include <millrace/(.+\.ipp)>", (LIBRARY / header).read_text(), re.MULTILINE)
    return included_by(header) + [other for file in definitions for other in included_by(file) if other != header]


def closure_of(header: str) -> set[str]:
    found: set[str] = set()
    waiting = [header]
    while waiting:
        new = set(included_in_header_only_mode(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def may_use(folder: str, other: str) -> bool:
    return folder == other or any(may_use(below, other) for below in USES[folder])


def layering_faults(header: str) -> list[str]:
    if "/" not in header:
        return []
    faults = [f"{header} includes itself, through others"] if header in closure_of(header) else []
    for other in included_by(header):
        names_backend = header.startswith(GENERIC) and other.startswith(("backend/cpu/", "backend/cuda/"))
        if names_backend or not may_use(header.split("/")[0], other.split("/")[0]):
            faults.append(f"{header} must not include {other}")
    return faults


def compile_faults(headers: list[str], compiler: list[str], folder: Path) -> list[str]:
    command = [*compiler, f"-I{LIBRARY.parent}", "-DMILLRACE_COMPILED"]
    sources = "".join((LIBRARY / header).read_text() for header in headers)
    standard = folder / "standard.hpp"
    standard.write_text("".join(sorted(set(re.findall(r"^#include <[a-z_]+>\n", sources, re.MULTILINE)))))
    subprocess.run([*command, "-fpch-instantiate-templates", str(standard), "-o", f"{standard}.pch"], check=True)

    def fault(header: str) -> str:
        check = [*command, "-include-pch", f"{standard}.pch", "-fsyntax-only", "-x", "c++-header", "-"]
        source = f"#include <millrace/{header}>\n"
        done = subprocess.run(check, input=source, capture_output=True, text=True, check=False)
        return f"{header} does not compile by itself:\n{done.stderr}" if done.returncode else ""

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(filter(None, pool.map(fault, headers)))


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
