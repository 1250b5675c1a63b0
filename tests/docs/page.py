"""A Markdown page, as its fenced blocks and its prose."""

import re
from dataclasses import dataclass
from pathlib import Path

FENCE = re.compile(r"^( *)(```+|~~~+)(\w*).*\n((?:.*\n)*?)\1\2 *$", re.MULTILINE)


class Fault(Exception):
    """Something that a page gets wrong."""


class LeftOut(Exception):
    """A check that needs what this machine lacks."""


@dataclass
class Block:
    line: int
    language: str
    text: str


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = path.read_text(encoding="utf-8")
        self.blocks = [
            Block(self.line_of(self.text, found), found[3], found[4])
            for found in FENCE.finditer(self.text)
        ]
        # Blocks leave empty lines, so that the prose keeps its line numbers.
        self.prose = FENCE.sub(lambda found: "\n" * found[0].count("\n"), self.text)

    @staticmethod
    def line_of(text: str, found: re.Match[str]) -> int:
        return text.count("\n", 0, found.start()) + 1

    def find(self, pattern: str) -> list[tuple[int, str]]:
        """The line and the first group of each match in the prose."""
        matches = re.finditer(pattern, self.prose, re.MULTILINE)
        return [(self.line_of(self.prose, found), found[1]) for found in matches]

    def anchors(self) -> set[str]:
        headings = self.find(r"^#+ (.*)")
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for _, text in headings}
