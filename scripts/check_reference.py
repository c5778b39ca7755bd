"""Checks that every public name has a comment, from the XML that Doxygen writes.

usage: check_reference.py XML_FOLDER PAGES, where PAGES is docs/reference.dox

A name needs no comment of its own in three cases:
- it is a member of a protocol that PAGES describes, in a type that implements that protocol;
- it is an overload that follows a documented one, in the same file and scope;
- C++ gives it its meaning: a default, copy or move constructor, a destructor, or one of CONVENTIONAL.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, parse

CONVENTIONAL = {"operator=", "operator==", "begin", "end", "value_type", "difference_type"}


class Name(NamedTuple):
    file: str
    line: int
    scope: str
    name: str
    is_documented: bool
    is_static: bool = False
    is_field: bool = False
    is_conventional: bool = False


class Protocol(NamedTuple):
    marks: list[set[str]]  # A type that has all the members of one of these sets implements the protocol.
    members: set[str]


def protocols_in(pages: str) -> list[Protocol]:
    """Each protocol has a section, with a sentence that gives its marks and a table that starts with its members."""

    def quoted(text: str) -> set[str]:
        return set(re.findall(r"`(\w[\w ]*)[^`]*`", text))

    def protocol_of(section: str) -> Protocol:
        (sentence,) = re.findall(r"^Such a type has ([^.]*)\.", section, re.MULTILINE)
        first_column = " ".join(re.findall(r"^\| ([^|]*)\|", section, re.MULTILINE))
        return Protocol([quoted(choice) for choice in sentence.split(" or ")], quoted(first_column))

    return [protocol_of(section) for section in pages.split("\\section ")[1:]]


def text_of(element: Element, tag: str) -> str:
    return "".join(text for found in element.findall(tag) for text in found.itertext()).strip()


def name_of(element: Element, scope: str, name: str) -> Name:
    place = element.find("location")
    assert place is not None
    comment = text_of(element, "briefdescription") + text_of(element, "detaileddescription")
    return Name(place.get("file", ""), int(place.get("line", 0)), scope, name, bool(comment))


def is_conventional(member: Element, name: str, owner: str) -> bool:
    if name != owner:
        return name in CONVENTIONAL or name.startswith("~")
    return re.match(rf"\((|(const )?{owner} &&?\w*)\)", text_of(member, "argsstring")) is not None


def names_in(compound: Element) -> Iterator[Name]:
    """A class, a concept or a namespace's members. Doxygen lists some of the last under their topic."""
    kind = compound.get("kind")
    scope = re.sub("<.*>", "", text_of(compound, "compoundname"))
    outer, _, own = scope.rpartition("::")
    if kind in ("class", "struct", "union", "concept") and not outer.endswith("::detail"):
        yield name_of(compound, outer, own)
    for member in compound.iter("memberdef"):
        name = text_of(member, "name")
        is_deduction_guide = "->" in text_of(member, "argsstring") and not text_of(member, "type")
        if member.get("prot") == "public" and not is_deduction_guide:
            yield name_of(member, "millrace" if kind == "group" else scope, name)._replace(
                is_static=member.get("static") == "yes",
                is_field=member.get("kind") == "variable" and member.get("static") == "no",
                is_conventional=is_conventional(member, name, own),
            )


def public_names(folder: Path) -> list[Name]:
    compounds = [found for file in folder.glob("*.xml") for found in parse(file).iter("compounddef")]
    public = [each for each in compounds if each.get("prot", "public") == "public" and each.get("kind") != "file"]
    return sorted({name for compound in public for name in names_in(compound)})


def undocumented(names: list[Name], protocols: list[Protocol]) -> Iterator[Name]:
    present: dict[str, set[str]] = defaultdict(set)
    for each in names:
        if not each.is_field:
            present[each.scope] |= {each.name, f"static {each.name}"} if each.is_static else {each.name}

    def is_in_protocol(scope: str, name: str) -> bool:
        if any(name in members and any(mark <= present[scope] for mark in marks) for marks, members in protocols):
            return True
        outer, _, own = scope.rpartition("::")  # A nested type such as `Bound` is described with all its members.
        return bool(outer) and is_in_protocol(outer, own)

    documented = set()
    for each in names:
        overloads = (each.file, each.scope, each.name)
        if each.is_documented:
            documented.add(overloads)
        is_described = overloads in documented or (not each.is_field and is_in_protocol(each.scope, each.name))
        if not is_described and not each.is_conventional:
            yield each


def main() -> None:
    names = public_names(Path(sys.argv[1]))
    if not names:
        sys.exit("error: Doxygen found no public names")
    protocols = protocols_in(Path(sys.argv[2]).read_text())
    missing = {(each.file, each.line): each for each in undocumented(names, protocols)}  # An inherited one counts once.
    for each in missing.values():
        print(f"{each.file}:{each.line}: {each.scope}::{each.name} has no /// comment", file=sys.stderr)
    if missing:
        sys.exit("error: give each of those names a comment with its contract, or one that starts with 'Internal.'")


if __name__ == "__main__":
    main()
