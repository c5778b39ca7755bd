"""Checks the machine code of Millrace's own CUDA kernels: wide accesses in the wide ones, and no spills in any.

usage: check_machine_code.py PROGRAM..., with NVIDIA's cuobjdump and nvdisasm on the PATH or installed by pip
"""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

# These only write. Every other wide kernel must load 128 bits at a time, or 64 bits of bf16.
WRITE_ONLY = re.compile(r"map_kernel.*(4FillI|ClearUnstagedGradients)")


def kernels_of(program: str) -> dict[str, str]:
    """Each kernel's machine code, by its mangled name."""
    from_pip = Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin")
    path = os.pathsep.join([os.environ["PATH"], *map(str, from_pip)])
    listing = subprocess.run(
        ["cuobjdump", "--dump-sass", program], env={"PATH": path}, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    functions = (part.split("\n", 1) for part in listing.split("Function : ")[1:])
    return {name: code for name, code in functions if "millrace" in name}


def faults_of(name: str, code: str) -> list[str]:
    faults = []
    if re.search(r"\b(LDL|STL)\b", code):
        faults.append(f"{name} spills to local memory")
    instruction = "STG" if WRITE_ONLY.search(name) else "LDG"
    bits = "(64|128)" if "Bfloat16" in name else "128"
    if "WideLanes" in name and not re.search(rf"\b{instruction}\.E\.{bits}\b", code):
        faults.append(f"{name} has no wide {instruction}")
    return faults


def main() -> None:
    kernels = {name: code for program in sys.argv[1:] for name, code in kernels_of(program).items()}
    wide = sum("WideLanes" in name for name in kernels)
    faults = [fault for name, code in kernels.items() for fault in faults_of(name, code)]
    if faults or wide == 0:
        sys.exit("\n".join(faults) or "the program has no wide kernel")
    print(f"{len(kernels)} kernels have no spills, and the {wide} wide ones move four elements at a time")


if __name__ == "__main__":
    main()
