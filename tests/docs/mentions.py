"""Checks that what a page mentions exists: links, names, files, and the parts of those commands
that cannot run in a test, because they build the project, install it or time it."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

from page import Fault, LeftOut, Page

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ".ci bench cmake examples fortran include python reducers scripts src tape tests".split()
CMAKE_TOOLS = ("cmake", "ctest", "cpack")


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+|--\w[\w-]*", text))


def words_of(files: list[Path]) -> set[str]:
    return words("\n".join(file.read_text(errors="replace") for file in files if file.is_file()))


def help_of(program: Path | str) -> str:
    # Some of cmake's options show only in the usage of `--build` and `--install`.
    requests = ["--help", "--build", "--install"] if program == "cmake" else ["--help"]
    results = [subprocess.run([program, r], capture_output=True, text=True) for r in requests]
    return "".join(result.stdout + result.stderr for result in results)


class Project:
    def __init__(self, build: Path) -> None:
        self.build = build
        files = [ROOT / "CMakeLists.txt", ROOT / "CMakePresets.json"]
        files += [file for folder in FOLDERS for file in (ROOT / folder).rglob("*")]
        files = [file for file in files if Path(__file__).resolve().parent not in file.parents]
        self.all_words = words_of(files)
        self.header_words = words_of([file for file in files if ROOT / "include" in file.parents])
        self.header_words |= words_of([file for file in files if ROOT / "fortran" in file.parents])
        self.cmake_words = words_of([file for file in files if file.suffix in (".txt", ".cmake")])
        presets = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"]
        self.presets = {preset["name"] for preset in presets}

    def check_link(self, page: Page, link: str) -> None:
        if "://" in link:
            return
        name, _, anchor = link.partition("#")
        target = page.path.parent / name if name else page.path
        if not target.exists() or (anchor and anchor not in Page(target).anchors()):
            raise Fault(f"the link to {link} leads nowhere")

    def check_span(self, span: str) -> None:
        """Code within a sentence or a table."""
        for name in re.findall(r"\b(?:ad|AD)_\w+|(?<=adfold::)\w+", span):
            if name not in self.header_words | self.cmake_words:
                raise Fault(f"no header has the name {name}")
        for name in re.findall(r"\b(?:adf|ADF|ADFOLD)_\w+", span):
            if name not in self.all_words:
                raise Fault(f"the project has no {name}")
        if re.match(r"(scripts|\.ci)/\S+ ", span):
            self.check_commands(span)
        elif re.fullmatch(r"[\w.]+/[\w./-]*", span) and span.split("/")[0] in FOLDERS:
            if not (ROOT / span).exists():
                raise Fault(f"the project has no {span}")

    def check_commands(self, text: str) -> None:
        for line in re.split(r"\n|&&", text.replace("\\\n", " ")):
            try:
                command = shlex.split(line, comments=True)
            except ValueError as error:
                raise Fault(f"{error}: {line}") from error
            for word in command:
                self.check_span(word.strip())
                self.check_built(word)
            while command and re.match(r"\w+=|sudo$", command[0]):
                del command[0]
            if command and command[0] in CMAKE_TOOLS:
                self.check_cmake(command)
            elif command and command[0].split("/")[0] in FOLDERS:
                self.check_script(command)

    def check_built(self, word: str) -> None:
        """A path under build/ names a preset and, at its end, a target."""
        found = re.fullmatch(r"(?:\./)?build/([\w-]+)(?:/(?:.*/)?(\w+)|/.*)?", word)
        if found and not (found[1] in self.presets and (found[2] or "adfold") in self.cmake_words):
            raise Fault(f"no build makes {word}")

    def check_cmake(self, command: list[str]) -> None:
        flags, flag = words(help_of(command[0])), ""
        for word in command[1:]:
            if word.startswith("-"):
                flag = word.split("=")[0]
                is_known = not flag.startswith("--") or flag in flags
            else:
                known = {"--preset": self.presets, "--target": self.cmake_words}.get(flag)
                is_known = known is None or word in known
            if word.startswith("-D"):
                is_known = flag[2:] in self.cmake_words or flag.startswith("-DCMAKE_")
            if not is_known:
                raise Fault(f"{command[0]} does not take {word} here")

    def check_script(self, command: list[str]) -> None:
        """Its arguments must stand in the script, or in the help of a program that it becomes."""
        script = ROOT / command[0]
        if not os.access(script, os.X_OK):
            raise Fault(f"{command[0]} is not a script")
        text = script.read_text()
        tools = re.findall(rf"exec ({'|'.join(CMAKE_TOOLS)})", text)
        programs = [
            self.build / path for path in re.findall(r'exec "\$root/build/\w+/(.*?)"', text)
        ]
        if command[1:] and not all(program.exists() for program in programs):
            raise LeftOut(f"the options of {command[0]}, whose program is not built")
        known = words(text + "".join(map(help_of, tools + programs)) if command[1:] else "")
        # ctest's values are patterns, and capitals are placeholders.
        pattern = r"--[\w-]+" if tools else r"--[\w-]+|[a-z]\w*"
        for word in re.split(r"[][ ,=]", " ".join(command[1:])):
            if re.fullmatch(pattern, word) and word not in known:
                raise Fault(f"{command[0]} does not take {word}")
