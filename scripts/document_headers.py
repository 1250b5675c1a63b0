#!/usr/bin/env python3
"""Writes docs/reference.md from the public headers, or with --check fails unless it is current.

It also fails if a public name has no text. A header opens with a comment on its topic. After that,
a comment describes the declarations that follow it, up to an empty line. One that starts with
"The rest" ends the public part. In C++, that part is the namespace adfold.
"""

import argparse
import os
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = ROOT / "include"
PAGE = ROOT / "docs/reference.md"
COMMENT = r"/\*.*?\*/|//[^\n]*(?:\n *//[^\n]*)*"
DECORATION = r"\b(AD_API|AD_DETAIL_(INLINE|FORCED)|inline|__attribute__\S+) | AD_DETAIL_\w+\(\d\)"
PUBLIC_NAME = re.compile(r"\b(?:ad|AD)_(?!detail|DETAIL|API\b)\w+")
OPERATIONS = "AD_DETAIL_PUBLIC_OPERATIONS"
GAP = "//gap"  # an empty line, on its way through the preprocessor

OPENING = """# Reference

Every public name, with the text of its header. `scripts/document_headers.py` makes this page, so
edit the headers and run that. In C, `<adfold/adfold.h>` includes all but MPI and LAPACK.
"""


def statements(code: str) -> Iterator[str]:
    """Cuts code into comments, directives, whole declarations, and "" for each empty line."""
    tokens = re.compile(rf'{COMMENT}|"(?:\\.|[^"\\])*"|#(?:\\\n|[^\n])*|\n\s*\n|.', re.S)
    # After a closing brace: a typedef's name, or the body behind a constructor's initialiser.
    tail = re.compile(rf"(?:[ \w]*;| \{{\}})?(?: +(?:{COMMENT}))?", re.S)
    text, depth, at = "", 0, 0
    while token := tokens.match(code, at):
        at = token.end()
        if not text and token[0].isspace():
            yield from [""] if token[0].count("\n") > 1 else []
            continue
        text += token[0]
        depth += (token[0] in "({") - (token[0] in ")}")
        if depth == 0 and token[0] in ";}" and (rest := tail.match(code, at)):
            text, at = text + rest[0], rest.end()
        if depth == 0 and (token[0] in ";}" or text.startswith(("/*", "//", "#"))):
            yield text
            text = ""


def wrap(text: str, width: int, indent: str = "") -> str:
    lines = textwrap.wrap(
        text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(lines)


def prose(comment: str) -> str:
    """A comment as Markdown."""
    name = r"\b[A-Za-z]\w*(?:_|::)[\w:]*\w(?:<[\w:]+>|\((?:[^()]|\([^()]*\))*\))?"
    code = rf"`[^`]*`|docs/(\w+\.md)|<[\w/.]+>|{name}|\b\w+(?:\[[^]]*\])+|\b_\w+"

    def mark(found: re.Match[str]) -> str:
        return f"[{found[1]}]({found[1]})" if found[1] else f"`{found[0].strip('`')}`"

    paragraphs = []
    text = re.sub(r"^ *(/\*|//|\*(?!/)) ?| *\*/$", "", comment, flags=re.M)
    for paragraph in text.split("\n\n"):
        line = " ".join(paragraph.split())
        is_code = paragraph.startswith("  ")
        paragraphs.append(f"`{line}`" if is_code else wrap(re.sub(code, mark, line), 100))
    return "\n\n".join(paragraphs)


def signature(function: str) -> str:
    """A function without its body, in lines that break after the template and after commas."""
    head = re.split(r"\{|;|(?<!:): (?=\w)", re.sub(COMMENT, "", function, flags=re.S))[0]
    head = re.sub(r"(?<=\() | (?=[),])|(?<=operator) (?=\W)", "", " ".join(head.split()))
    template = re.match(r"template <(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*> ", head)
    rest = re.sub(r"(?<!,) ", "\0", head.removeprefix(template[0] if template else ""))
    lines = wrap(f"{rest};", 98, "    ").replace("\0", " ")
    return f"{template[0].strip()}\n{lines}" if template else lines


def declaration(code: str) -> str:
    """What a user needs of a statement: no bodies, private members or private names."""
    code = re.sub(DECORATION, "", code)
    if macro := re.match(r"#define (\w+(?:\([^)]*\))?)(.*)", code, re.S):
        is_constant = "(" not in macro[1] and "detail" not in macro[2].lower()
        shown = code if is_constant else f"#define {macro[1]}"
        return shown if PUBLIC_NAME.match(macro[1]) else ""
    if re.match(r"#|static_assert|AD_DETAIL|[^({;]*\bad_detail_\w+ *[({;,]", code):
        return ""
    if found := re.match(r"((?:template <[^\n]*\n)?class [^{]*\{)(.*)\};", code, re.S):
        members = textwrap.dedent(found[2].partition("public:")[2].partition(" private:")[0])
        body = "\n".join(map(declaration, statements(members))).strip()
        return f"{found[1]}\n public:\n{textwrap.indent(body, '  ')}\n}};"
    return code if re.match(r"typedef|enum|struct|//|$", code) else signature(code)


def defines(code: str) -> str:
    return "".join(re.findall(r"^#define(?:\\\n|.)*\n", code, re.M))


def preprocessed(code: str) -> str:
    """It knows the list of operations, and nothing else that a header includes."""
    names = ("special_intrinsics.h", "intrinsics.h", "public.h")
    details = [INCLUDE / "adfold/detail" / name for name in names]
    code = "".join(defines(path.read_text()) for path in details) + code
    command = [os.environ.get("CXX", "c++"), *"-std=c++17 -nostdinc -E -C -P -xc++ -".split()]
    return subprocess.check_output(command, input=code, text=True)


def public_part(header: Path) -> str:
    """The opening comment and the public declarations, many of which macros make."""
    code = re.sub(r"\n *// clang-format.*| *// NOLINT.*", "", header.read_text())
    if header.suffix == ".h":
        if OPERATIONS in code:
            fields = re.findall(r"\S+ \S+;", preprocessed(defines(code) + OPERATIONS))
            code = code.replace(OPERATIONS, "\n  ".join(fields))
        return re.split(r"^/\* The rest\b", code, flags=re.M)[0]
    code = re.sub(r"^#include.*", "", re.sub(r"^$", GAP, code, flags=re.M), flags=re.M)
    code = re.sub(r"\n\s*\n", "\n", preprocessed(code)).replace(GAP, "")
    code = re.sub(r"namespace detail \{.*?// namespace detail", "", code, flags=re.S)
    public = re.findall(r"^namespace adfold \{(.*?)^\} *// namespace adfold", code, re.M | re.S)
    return "\n\n".join([next(filter(None, statements(code))), *public])


def section(header: Path, faults: list[str]) -> str:
    name = header.as_posix().rpartition("include/")[2]
    opening, *rest = statements(public_part(header))
    if not re.match(COMMENT, opening, re.S):
        faults.append(f"{name} does not open with a comment")
    groups: list[tuple[str, list[str]]] = [("", [])]
    for statement in rest:
        if not statement or statement.startswith(("/*", "//")):
            groups.append((statement, []))
        elif shown := declaration(statement):
            groups[-1][1].append(shown)

    parts = [f"## {name.removeprefix('adfold/')}", prose(opening)]
    for comment, shown_here in groups:
        if shown_here and not comment:
            faults.append(f"{name} has no text for: {shown_here[0].splitlines()[0]}")
        if shown_here:
            language = "c" if header.suffix == ".h" else "cpp"
            parts += ["\n".join([f"```{language}", *shown_here, "```"]), prose(comment)]
    return "\n\n".join(parts) + "\n"


def reference(headers: list[Path], faults: list[str]) -> str:
    sections = [section(header, faults) for header in headers]
    shown = set(PUBLIC_NAME.findall("".join(sections)))
    for header in headers:
        code = re.sub(rf"{COMMENT}|\w+##", "", header.read_text(), flags=re.S)
        for name in sorted(set(PUBLIC_NAME.findall(code)) - shown):
            faults.append(f"{header.name} has {name}, which the reference lacks")

    titles = [text.partition("\n")[0][3:] for text in sections]
    links = ", ".join(f"[{title}](#{re.sub('[./]', '', title)})" for title in titles)
    return "\n".join([OPENING, wrap(links, 100) + "\n", *sections])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing")
    is_check = parser.parse_args().check

    headers = [path for path in INCLUDE.rglob("*.h*") if "detail" not in path.parts[-3:]]
    headers.sort(key=lambda path: (path.suffix, len(path.parts), path.name))
    faults: list[str] = []
    text = reference(headers, faults)
    if not is_check:
        PAGE.write_text(text)
    elif PAGE.read_text() != text:
        faults.append("docs/reference.md is out of date: run scripts/document_headers.py")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
