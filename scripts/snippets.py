"""Prints the C++ of some Markdown pages as one file, for a compiler to check.

usage: snippets.py PAGE...

A page is a namespace and a function. A snippet's types, templates and functions go in the first, and its statements in
the second, where later snippets see them. A snippet may also use the names in PRELUDE, which the manual takes as known.
"""

import re
import sys
from pathlib import Path

PRELUDE = """
#include <iostream>
#include <millrace/gzip.hpp>
#include <millrace/arrays.hpp>
#include <millrace/audio.hpp>
#include <millrace/image.hpp>
#include <millrace/interop.hpp>
#include <millrace/millrace.hpp>
#include <millrace/mpi.hpp>
#include <millrace/volume.hpp>
#include <thread>

#include "cuda/double/machine.hpp"

namespace millrace { using Cuda = fake::Cuda; }
namespace mr = millrace;

using Net = mr::Sequential<mr::Flatten, mr::Dense<10>>;
extern mr::Model<mr::Input<28, 28, 1>, Net, mr::Cpu> model;
extern const decltype(mr::image_folder("")) fit, held_out;
"""
FENCE = re.compile(r"^```(?:cpp|cuda)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A line at the margin, with the indented, empty and closing lines under it.
ITEM = re.compile(r"^\S.*\n(?:(?:[ }].*)?\n)*", re.MULTILINE)
DECLARATION = re.compile(r"#include|(?:namespace|struct|template|using)\b|void main\(")


def translate(page: Path, number: int) -> str:
    text = page.read_text(encoding="utf-8").replace("int main(", "void main(")
    declarations: list[str] = []
    statements: list[str] = []
    fences = list(FENCE.finditer(text))
    for fence in fences:
        statements.append("{\n")
        for item in ITEM.finditer(text, *fence.span(1)):
            line = text.count("\n", 0, item.start()) + 1
            (declarations if DECLARATION.match(item[0]) else statements).append(f'#line {line} "{page}"\n{item[0]}')
    body = "".join(statements) + "}" * len(fences)
    return f"namespace page_{number} {{\n{''.join(declarations)}void snippets() {{\n{body}}}\n}}\n"


if __name__ == "__main__":
    print(PRELUDE, *(translate(Path(page), number) for number, page in enumerate(sys.argv[1:])), sep="")
