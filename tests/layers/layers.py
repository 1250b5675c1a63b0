"""Checks that each part of the library uses only the parts that docs/dev/architecture.md allows.

Usage: layers.py ROOT [OBJECT]...

It follows the #includes of every file under ROOT, and reads the objects' undefined symbols, which
show a call that no #include gives away. The variable NM names the program that lists them.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

FOLDERS = ("include", "tape", "reducers", "src")


@dataclass(frozen=True)
class Part:
    """Its sources are files or folders, and its headers are public ones, without their suffix."""

    name: str
    uses: str
    sources: str = ""
    headers: str = ""


TAPE = "base handle tape"
MATH = f"{TAPE} math"
REDUCERS = f"{MATH} reducers"
KERNEL = f"{REDUCERS} shape plan ir transform lowering executor choice binding kernel"
# An executor knows a tape's options and ids, and neither its fields nor its functions.
EXECUTOR = "base handle math plan executor"

PARTS = (
    Part(
        "base",
        "",
        "tape/base",
        "limits version status traits detail/config detail/lists detail/strong "
        "detail/hide_macros detail/restore_macros",
    ),
    Part(
        "handle",
        "base",
        "tape/ids.h tape/directed.h",
        "real tape detail/convert detail/layout detail/statement",
    ),
    Part("tape", TAPE, "tape", "external debug profile"),
    Part(
        "math",
        TAPE,
        "src/math",
        "operations table primitive control directed openmp cxx/real cxx/math cxx/complex "
        "cxx/eigen cxx/tape cxx/kokkos_scalar cxx/kokkos_complex detail/scalar detail/intrinsics "
        "detail/helpers detail/public detail/complex_functions cxx/complex_class "
        "special_functions detail/special_intrinsics cxx/special_functions cxx/kokkos_reducers "
        "cxx/kokkos_copy detail/decision detail/eigen",
    ),
    Part("reducers", MATH, "reducers", "reducers scans groups loop"),
    Part("plan", "base handle math", "src/plan"),
    Part("ir", "base handle math plan", "src/ir"),
    Part("transform", "base handle math plan ir", "src/transform"),
    # It knows values only, and so no transformation.
    Part("lowering", "base handle math plan ir", "src/plan/lowering"),
    Part("executor", EXECUTOR, "src/executors"),
    Part("cpu", EXECUTOR, "src/executors/cpu"),
    Part("simd", f"{EXECUTOR} cpu", "src/executors/simd"),
    Part("jit", f"{EXECUTOR} cpu", "src/executors/jit"),
    Part("cuda", EXECUTOR, "src/executors/cuda"),
    # It reads a kernel's function, and differentiates that on a tape of its own.
    Part("reference", f"{EXECUTOR} cpu shape ir binding public:tape", "src/executors/reference"),
    Part("choice", f"{EXECUTOR} simd jit cuda reference", "src/executors/choice.c"),
    Part("shape", "base handle", headers="array"),
    Part("binding", "base handle math shape plan ir", "src/runtime/kernel.h src/arrays/version.h"),
    Part(
        "kernel",
        KERNEL,
        "src/kernel src/arrays src/runtime",
        "index kernel plain cxx/kernel cxx/kokkos_views detail/refusal detail/handles detail/part",
    ),
    Part(
        "trace",
        KERNEL,
        "src/trace",
        "traced cxx/index cxx/view cxx/box cxx/traced cxx/loop",
    ),
    Part("drivers", KERNEL, "src/drivers", "drivers check checkpoint sparse many cxx/hessian"),
    Part("time_loop", f"{KERNEL} trace drivers", headers="cxx/checkpoint detail/time_loop"),
    Part(
        "kokkos",
        f"{KERNEL} trace",
        headers="cxx/kokkos_loops cxx/kokkos_teams cxx/kokkos_transfers detail/kokkos_results",
    ),
    Part("host_call", KERNEL, "src/solvers/call"),
    Part("solvers", f"{KERNEL} drivers host_call", "src/solvers", "solvers cxx/solvers"),
    Part(
        "lapack",
        "base handle shape host_call public:tape public:math public:kernel",
        "src/lapack",
        "lapack",
    ),
    Part("mpi_support", KERNEL, "src/mpi_support"),
    Part("mpi", f"{REDUCERS} shape public:kernel mpi_support", "src/mpi", "mpi"),
    Part("all", f"{KERNEL} trace drivers time_loop solvers kokkos", headers="adfold kokkos"),
)
OWNERS = {path: part for part in PARTS for path in part.sources.split()} | {
    f"include/adfold/{header}": part for part in PARTS for header in part.headers.split()
}


def part_of(path: Path) -> Part | None:
    """The nearest owner. A new header or folder has none until PARTS gives it one."""
    names = [path.with_suffix("") if path.parts[0] == "include" else path, *path.parents]
    if path.parts[:2] == ("src", "executors"):
        names = [name for name in names if len(name.parts) > 2 or name == path.parent]
    return next((OWNERS[str(name)] for name in names if str(name) in OWNERS), None)


def breach(user: Path, used: Path, what: str, *, is_public: bool) -> Iterator[str]:
    upper, lower = part_of(user), part_of(used)
    if upper is None or lower is None or upper == lower:
        return
    allowed = upper.uses.split()
    if lower.name not in allowed and not (is_public and f"public:{lower.name}" in allowed):
        yield f"{user} {what} {used}, but '{upper.name}' may not use '{lower.name}'"


@cache
def includes_of(root: Path, path: Path) -> list[Path]:
    """Those that are the library's own."""
    text = (root / path).read_text(encoding="utf-8")
    bases = (root / path.parent, root / "include", root, root / "src")
    found = []
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
        found += [(base / name).resolve() for base in bases if (base / name).is_file()][:1]
    return [file.relative_to(root) for file in found if file.is_relative_to(root)]


def include_breaches(root: Path, path: Path) -> Iterator[str]:
    if part_of(path) is None:
        yield f"{path} is in no part; add it to PARTS in {Path(__file__).name}"
    reached = [path]
    for header in reached:
        what = "includes" if header == path else f"includes, through {header},"
        for used in includes_of(root, header):
            lines = list(breach(path, used, what, is_public=used.parts[0] == "include"))
            yield from lines
            if not lines and used not in reached:
                reached.append(used)


def symbol_breaches(objects: list[str]) -> Iterator[str]:
    """CMake puts the object of a source PATH at TARGET.dir/PATH.o."""
    command = [os.environ.get("NM", "nm"), "-A", "-g", "-P", *objects]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    rows = re.findall(r"^.*\.dir/(.+)\.o: (adf?_\w+) (\w)", listing, re.MULTILINE)
    if not rows:
        yield "the objects have none of the library's symbols"
    homes = {symbol: Path(source) for source, symbol, kind in rows if kind != "U"}
    for source, symbol, kind in rows:
        if kind == "U" and symbol in homes:
            is_public = symbol.startswith("ad_")
            yield from breach(Path(source), homes[symbol], f"uses {symbol} of", is_public=is_public)


def main(folder: str, *objects: str) -> int:
    root = Path(folder).resolve()
    files = sorted(file for top in FOLDERS for file in (root / top).rglob("[!.]*.*"))
    breaches = [line for file in files for line in include_breaches(root, file.relative_to(root))]
    if objects:
        breaches += symbol_breaches(list(objects))
    sys.stdout.writelines(f"{line}\n" for line in breaches)
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
