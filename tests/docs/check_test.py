"""Shows that the manual's checks can fail. usage: check_test.py BUILD_FOLDER"""

import sys
import tempfile
import unittest
from pathlib import Path

from check import check
from mentions import Project

PROGRAM = """```c
#include <adfold/adfold.h>
#include <stdio.h>
int main(void) { printf("slope %g\\n", ad_tangent(ad_square(ad_dual(3, 1)))); }
```
"""
OUTPUT = "```text\nslope 6\n```\n"


def sh(commands: str) -> str:
    return f"```sh\n{commands}\n```\n"


class BrokenPages(unittest.TestCase):
    project = Project(Path(sys.argv[1]))

    def faults(self, text: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "page.md")
            page.write_text(f"# A page\n\n{text}")
            return "\n".join(check(self.project, page)[0])

    def expect(self, *cases: tuple[str, str]) -> None:
        for text, fault in cases:
            with self.subTest(text):
                self.assertRegex(self.faults(text), rf"page.md:3: .*{fault}")

    def test_a_sound_page_passes(self) -> None:
        prose = "[`ad_fold`](#a-page) and `scripts/demo --size 3` in `src/kernel`\n"
        program = PROGRAM + OUTPUT.replace("slope", "...")
        self.assertEqual(self.faults(prose + program + sh("cmake --build --preset test")), "")

    def test_a_broken_program_fails(self) -> None:
        self.expect(
            (PROGRAM + OUTPUT.replace("6", "7"), "does not print"),
            (PROGRAM.replace("ad_square", "ad_cube") + OUTPUT, "failed"),
            (PROGRAM.replace("; }", "; return 1; }") + OUTPUT, "failed"),
            (PROGRAM + sh("cc -lno_such first.c\n./a.out") + OUTPUT, "failed"),
            (PROGRAM.replace("%g", "%d") + OUTPUT, "warning"),
            (PROGRAM + "```cmake\nwrong(main.c)\n```\n" + sh("cmake .") + OUTPUT, "failed"),
        )

    def test_no_block_escapes(self) -> None:
        self.expect(
            (PROGRAM, "must end with"),
            (PROGRAM.replace("```c", "```") + OUTPUT, "a block is"),
            (PROGRAM.removesuffix("```\n"), "between two fences"),
            ("    ad_tape_create();\n", "between two fences"),
            ("```cmake\nproject(a)\n```\n" + OUTPUT, "must start with"),
        )

    def test_a_wrong_command_fails(self) -> None:
        self.expect(
            (sh("scripts/no-such"), "has no scripts/no-such"),
            (sh("scripts/demo --sise 3"), "does not take --sise"),
            ("`scripts/bench --form scalar,kernal`", "does not take kernal"),
            (sh(".ci/run formats"), "does not take formats"),
            (sh("cmake --preset fast"), "does not take fast"),
            (sh("cmake --preset test -DSLEEF_OFF=1"), "does not take -DSLEEF_OFF"),
            (sh("cmake --build --preset test --target no_such"), "does not take no_such"),
            (sh("mpirun -n 2 build/test/no_such"), "no build makes"),
        )

    def test_a_wrong_mention_fails(self) -> None:
        self.expect(
            ("[a](other.md)", "leads nowhere"),
            ("[a](#no-such-heading)", "leads nowhere"),
            ("`ad_cube(x)`", "no header has"),
            ("`ADFOLD_NO_SUCH=1`", "has no ADFOLD_NO_SUCH"),
            ("`src/no_such.c`", "has no src/no_such.c"),
        )


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
