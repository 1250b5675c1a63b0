"""Builds and runs a page's programs against the installed library, as its reader would.

A program is one or more `c`, `cpp` or `f90` blocks, joined as they stand. A `cmake` block may
follow, which becomes CMakeLists.txt, and a `sh` block, which builds and runs it in place of the
usual commands. A `text` block ends it, with all that it prints. There `...` stands for any text.
A `python` block is a program too, which runs on the package that the build made.
"""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from page import Block, Fault, LeftOut

COMPILERS = {
    "c": '"$CC" -std=c11',
    "cpp": '"$CXX" -std=c++17',
    "f90": "gfortran -std=f2018 -Wno-unused-dummy-argument",
}

# The optional libraries, by a line that shows their use: a test for each, and its flags.
LIBRARIES = {
    "<adfold/mpi.h>": ("pkg-config adfold-mpi", ""),
    "<adfold/lapack.h>": ("pkg-config adfold-lapack", "$(pkg-config --libs adfold-lapack)"),
    "<adfold/kokkos.hpp>": (
        "test -e /usr/include/trilinos/Kokkos_Core.hpp",
        "-isystem /usr/include/trilinos -ltrilinos_kokkoscore",
    ),
    "use adfold\n": ("pkg-config adfold-fortran", "$(pkg-config --cflags --libs adfold-fortran)"),
    "use adfold_mpi": ("pkg-config adfold-fortran-mpi", ""),
    "<Eigen/": ("pkg-config eigen3", "$(pkg-config --cflags eigen3)"),
}


@dataclass
class Program:
    blocks: list[Block]

    def text(self, language: str) -> str:
        return "\n".join(block.text for block in self.blocks if block.language == language)

    def run(self) -> None:
        language = self.blocks[0].language
        if self.blocks[-1].language != "text":
            raise Fault("a program must end with a `text` block of what it prints")
        if language == "python":
            if not os.environ.get("PYTHON"):
                raise LeftOut("a program in Python")
            self.compare(shell(f'"$PYTHON" -W error -c {shlex.quote(self.text("python"))}'))
            return
        if language not in COMPILERS or sum(bool(self.text(name)) for name in COMPILERS) > 1:
            raise Fault("a program must start with its source, all in one language")
        if self.text("cmake") and not self.text("sh"):
            raise Fault("a `cmake` block needs a `sh` block that builds with it")

        source, flags = self.text(language), ""
        for header, (probe, more) in LIBRARIES.items():
            if header in source:
                if shell(probe).returncode != 0:
                    raise LeftOut(f"a program that has {header.strip()}")
                flags += f" {more}"
        commands = self.text("sh") or (
            f"{COMPILERS[language]} -Wall -Werror -fopenmp main.{language}{flags} "
            "$(pkg-config --cflags --libs adfold)\n./a.out"
        )
        name = re.search(rf"\w+\.{language}\b", self.text("cmake") + commands)
        if not name:
            raise Fault("the commands after a program must name its source file")

        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name[0]).write_text(source, encoding="utf-8")
            Path(folder, "CMakeLists.txt").write_text(self.text("cmake"), encoding="utf-8")
            self.compare(shell(commands, folder))

    def compare(self, result: subprocess.CompletedProcess[str]) -> None:
        if result.returncode != 0 or re.search(r": warning: |^Warning: ", result.stderr, re.M):
            raise Fault(f"the program failed, or drew a warning:\n{result.stdout}{result.stderr}")
        pattern = ".*".join(map(re.escape, self.text("text").split("...")))
        if not re.fullmatch(pattern, result.stdout, re.DOTALL):
            raise Fault(f"the program does not print what the page says, but:\n{result.stdout}")


def shell(commands: str, folder: str | None = None) -> subprocess.CompletedProcess[str]:
    command = ["bash", "-euo", "pipefail", "-c", commands]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def gather(blocks: list[Block]) -> Iterator[Program | Block]:
    """The programs, and the blocks that are part of none."""
    parts: list[Block] = []
    for block in blocks:
        if not parts and block.language not in (*COMPILERS, "python", "cmake"):
            yield block
        elif block.language in (*COMPILERS, "python", "cmake", "sh"):
            parts.append(block)
        else:
            yield Program([*parts, block])
            parts = []
    if parts:
        yield Program(parts)
