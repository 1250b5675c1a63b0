"""Plants breaches in a small tree, each of which layers.py must name. CC names the compiler."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).with_name("layers.py")


def check(files: dict[str, str], *, compiled: bool = False) -> tuple[int, str]:
    with tempfile.TemporaryDirectory() as folder:
        root, objects = Path(folder), []
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
            if compiled:
                objects.append(root / "core.dir" / f"{name}.o")
                objects[-1].parent.mkdir(parents=True, exist_ok=True)
                compiler = os.environ.get("CC", "cc")
                subprocess.run([compiler, "-c", root / name, "-o", objects[-1]], check=True)
        command: list[str | Path] = [sys.executable, CHECK, root, *objects]
        result = subprocess.run(command, check=False, capture_output=True, text=True)
        return result.returncode, result.stdout + result.stderr


def including(user: str, used: str) -> tuple[int, str]:
    spelling = used.removeprefix("include/").removeprefix("src/")
    return check({user: f'#include "{spelling}"\n', used: ""})


def calling(user: str, used: str, symbol: str) -> tuple[int, str]:
    caller = f"void {symbol}(void); void f(void) {{ {symbol}(); }}"
    return check({user: caller, used: f"void {symbol}(void) {{}}"}, compiled=True)


class Layers(unittest.TestCase):
    def expect(self, result: tuple[int, str], words: str) -> None:
        self.assertEqual(result[0], 1, words)
        self.assertIn(words, result[1])

    def test_uses_that_point_down_pass(self) -> None:
        self.assertEqual(including("src/drivers/a.c", "tape/tape.h"), (0, ""))
        self.assertEqual(calling("reducers/a.c", "src/math/b.c", "adf_b"), (0, ""))
        self.assertEqual(calling("src/executors/reference/a.c", "tape/b.c", "ad_b"), (0, ""))

    def test_an_include_that_points_up_or_across_is_named(self) -> None:
        for user, used in (
            ("tape/a.c", "include/adfold/operations.h"),
            ("include/adfold/tape.h", "include/adfold/array.h"),
            ("src/math/a.c", "reducers/rules.h"),
            ("reducers/loops/a.c", "src/kernel/graph/graph.h"),
            ("src/kernel/a.c", "src/drivers/call.h"),
            ("src/kernel/a.c", "src/executors/cuda/device.h"),
            ("src/executors/simd/a.c", "tape/tape.h"),
            ("src/executors/jit/a.c", "src/executors/cuda/script.h"),
            ("src/executors/reference/a.c", "src/transform/transform.h"),
            ("src/executors/reference/a.c", "tape/tape.h"),
        ):
            self.expect(including(user, used), f"{user} includes {used}")

    def test_a_relative_include_is_followed(self) -> None:
        files = {"tape/a.c": '#include "../reducers/b.h"', "reducers/b.h": ""}
        self.expect(check(files), "'tape' may not use 'reducers'")

    def test_an_include_through_an_allowed_header_is_named(self) -> None:
        files = {
            "src/executors/simd/a.c": '#include "math/b.h"',
            "src/math/b.h": '#include "tape/tape.h"',
            "tape/tape.h": "",
        }
        self.expect(check(files), "a.c includes, through src/math/b.h, tape/tape.h")

    def test_a_call_with_no_include_is_named(self) -> None:
        for user, used, symbol in (
            ("tape/a.c", "src/math/b.c", "ad_b"),
            ("src/executors/cuda/a.c", "tape/b.c", "ad_b"),
            ("src/executors/jit/a.c", "src/executors/simd/b.c", "adf_b"),
            ("src/executors/reference/a.c", "tape/b.c", "adf_b"),
            ("src/executors/reference/a.c", "src/transform/b.c", "adf_b"),
        ):
            self.expect(calling(user, used, symbol), f"{user} uses {symbol} of {used}")

    def test_a_new_header_or_folder_must_be_given_a_part(self) -> None:
        for name in ("include/adfold/new.h", "src/new/a.c", "src/executors/new/a.c"):
            self.expect(check({name: ""}), f"{name} is in no part")


if __name__ == "__main__":
    unittest.main()
