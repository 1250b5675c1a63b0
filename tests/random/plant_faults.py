#!/usr/bin/env python3
"""Shows that the random programs can fail. Plants each fault in a scratch copy of the library, and
runs CI's share of the programs on it. Fails if an edit no longer applies, or is not caught."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ["CMakeLists.txt", "cmake", "include", "tape", "reducers", "src"]


class Fault(NamedTuple):
    name: str
    file: str
    old: str
    new: str


# Those in headers come last, since they rebuild most of the library.
FAULTS = [
    Fault(
        "sweep: an infinite adjoint passes a zero partial",
        "tape/segment.c",
        "ad_detail_strong(statement.partial[side], adjoint)",
        "statement.partial[side] * adjoint",
    ),
    Fault(
        "sweep: threads lose the last adjoint of each block",
        "tape/adder.c",
        "k < ADF_BLOCK_IDS; k++) target[k]",
        "k < ADF_BLOCK_IDS - 1; k++) target[k]",
    ),
    Fault(
        "sweep: a kernel assigns an adjoint that two reads share",
        "src/plan/lowering/lowering.c",
        "counts[source->array] == 1 && i->code",
        "i->code",
    ),
    Fault(
        "fusion: the next call reads an addition's term, and not its sum",
        "src/kernel/rewrites/fusion.c",
        "f->elements[store] = write->value;",
        "f->elements[store] = f->revival.nodes[output->value];",
    ),
    Fault(
        "scatter: a join's operands are swapped",
        "src/kernel/requests/listing.c",
        "list->reducer, left, right, joined)",
        "list->reducer, right, left, joined)",
    ),
    Fault(
        "scatter: a tie is not shared with a store over other ranges",
        "src/kernel/requests/store_lists.c",
        "r->chosen, array, ties);",
        "r->chosen, array, NULL);",
    ),
    Fault(
        "scatter: a tile's copy of a max starts from 0",
        "src/executors/cpu/launch.c",
        "written->code == ADF_RAISE ? -HUGE_VAL : 0;",
        "0;",
    ),
    Fault(
        "emitter: jit fuses b * c - a as b * c + a",
        "src/executors/jit/statements.c",
        'i->detail & ADF_MINUS_ADDEND ? "-" : ""',
        '""',
    ),
    Fault(
        "emitter: jit writes > for >=",
        "src/executors/jit/statements.c",
        '"is_greater_equal(%v, %v)"',
        '"is_greater(%v, %v)"',
    ),
    Fault(
        "emitter: cuda writes < for <= on integers",
        "src/executors/cuda/values.c",
        '_less_equal] = "<="',
        '_less_equal] = "<"',
    ),
    Fault(
        "second: the cosine curves the wrong way",
        "src/math/second/common.c",
        "*first = -sin(x), *second = -z",
        "*first = -sin(x), *second = z",
    ),
    Fault(
        "many: a difference passes its second operand a sum's adjoints",
        "tape/batch/statements.c",
        "pass_on(t, end, 1, -1, z)",
        "pass_on(t, end, 1, 1, z)",
    ),
    Fault(
        "many: every direction of a kernel takes the first one's seeds",
        "src/transform/widen.c",
        "copy.detail += m.direction * m.derived->number_count",
        "copy.detail += 0",
    ),
    Fault(
        "many: a store into part of an array loses the rest's tangents",
        "src/runtime/batch.c",
        "d < wide->width && inherits",
        "d < wide->width - 1 && inherits",
    ),
    Fault(
        "second: a constant that is stored leaves the old slope",
        "src/kernel/second/slopes.c",
        "!e->slopes[k] && !(slopes && given[k].code == ADF_ASSIGN)",
        "!e->slopes[k]",
    ),
    Fault(
        "second: a quotient's pattern is not curved in its divisor",
        "src/math/second/patterns.c",
        "z, z.inputs, x[1].inputs",
        "z, x[0].inputs, x[1].inputs",
    ),
    Fault(
        "partials: a long norm weighs its halves wrongly",
        "reducers/norm2.c",
        "second * sqrt(right.total / divisor)",
        "second * sqrt(left.total / divisor)",
    ),
    Fault(
        "partials: fmax gives one operand all of a tie",
        "include/adfold/detail/helpers.h",
        "y != y ? 1 : x == y ? 0.5 : 0;",
        "y != y ? 1 : x == y ? 1 : 0;",
    ),
    Fault(
        "partials: erfc's is wrong in its 12th digit",
        "include/adfold/detail/intrinsics.h",
        "GAUSSIAN(-1.1283791670955126)",
        "GAUSSIAN(-1.1283791670855126)",
    ),
]


def run(*command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env=os.environ | variables,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


def first_failure(build: Path, scratch: Path) -> str | None:
    """Builds the scratch copy, and runs the build's programs on that library."""
    built = run("cmake", "--build", scratch / "build", "--target", "adfold", "--parallel")
    if built.returncode:
        sys.exit(built.stdout)
    tests = run(
        build / "tests/random_tests",
        "--gtest_fail_fast",
        LD_LIBRARY_PATH=f"{scratch}/build:{build}/tests/executors/stand_in",
        ADFOLD_TEST_REDUCING="0",
        OMP_WAIT_POLICY="passive",
    )
    if not tests.returncode:
        if "SKIPPED" in tests.stdout:
            sys.exit(tests.stdout)
        return None
    test = re.findall(r"(?:RUN|FAILED) +\] (\w+\.\w+)", tests.stdout)[-1]
    seed = re.search(r"^seed \d+", tests.stdout, re.MULTILINE)
    return f"{test}, {seed[0]}" if seed else test


def copy_sources(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, scratch / name)
    options = ["-DBUILD_TESTING=OFF", "-DADFOLD_INSTALL=OFF", "-DCMAKE_C_FLAGS_RELEASE=-O1"]
    run("cmake", "-S", scratch, "-B", scratch / "build", *options).check_returncode()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build with the tests, such as build/test")
    parser.add_argument("words", nargs="*", help="only the faults with one of these in their name")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    faults = [f for f in FAULTS if any(word in f.name for word in arguments.words or [""])]
    if not faults:
        sys.exit("no fault has such a name")
    for fault in faults:
        if (ROOT / fault.file).read_text().count(fault.old) != 1:
            sys.exit(f"{fault.name}: {fault.file} does not hold this once: {fault.old}")

    scratch = build / "planted"
    copy_sources(scratch)
    if failure := first_failure(build, scratch):
        sys.exit(f"with no fault planted, this fails already: {failure}")
    survivors = 0
    for fault in faults:
        path = scratch / fault.file
        sound = path.read_text()
        path.write_text(sound.replace(fault.old, fault.new))
        failure = first_failure(build, scratch)
        path.write_text(sound)
        print(f"{fault.name}: {f'caught by {failure}' if failure else 'SURVIVES'}", flush=True)
        survivors += not failure
    print(f"{len(faults) - survivors} of {len(faults)} caught")
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
