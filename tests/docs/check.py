"""Checks a page of the manual. usage: check.py BUILD_FOLDER PAGE

The environment gives the compilers and the installed library: see CMakeLists.txt."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from mentions import Project
from page import Fault, LeftOut, Page
from programs import Program, gather

SKIPPED = 77
PICTURES = ("text", "mermaid")


def refuse(reason: str) -> None:
    raise Fault(reason)


def checks(project: Project, page: Page) -> Iterator[tuple[int, Callable[[], None]]]:
    for line, link in page.find(r"\]\((\S+?)\)"):
        yield line, partial(project.check_link, page, link)
    for line, span in page.find(r"`([^`]+)`"):
        yield line, partial(project.check_span, span.replace("\n", " "))
    for line, _ in page.find(r"(^ *(?:```|~~~)|(?<=\n\n) {4})"):
        yield line, partial(refuse, "code must stand between two fences")
    if page.path.name == "reference.md":
        return  # its blocks are the headers' own declarations, which another test compares
    for part in gather(page.blocks):
        if isinstance(part, Program):
            yield part.blocks[0].line, part.run
        elif part.language == "sh":
            yield part.line, partial(project.check_commands, part.text)
        elif part.language not in PICTURES:
            yield (
                part.line,
                partial(refuse, "a block is c, cpp, f90, python, cmake, sh, text or mermaid"),
            )


def check(project: Project, path: Path) -> tuple[list[str], list[str]]:
    """The page's faults, and the checks that were left out."""
    faults, left_out = [], []
    for line, run in checks(project, Page(path)):
        try:
            run()
        except Fault as fault:
            faults.append(f"{path}:{line}: {fault}")
        except LeftOut as reason:
            left_out.append(f"{path}:{line}: left out: {reason}")
    return faults, left_out


if __name__ == "__main__":
    faults, left_out = check(Project(Path(sys.argv[1])), Path(sys.argv[2]))
    print(*faults, *left_out, sep="\n")
    sys.exit(1 if faults else SKIPPED if left_out else 0)
