"""Shows that the reference holds what a header declares, and refuses a name with no text."""

import runpy
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = runpy.run_path(str(Path(__file__).resolve().parents[2] / "scripts/document_headers.py"))
C = """/* A topic. */

/* Gives x[0]. */
AD_API ad_real ad_first(const ad_real *x);
"""
CXX = """// A topic.
#define AD_DETAIL_UNARY(name) inline real name(real x) { return secret(x); }
namespace adfold {

// Rounds down.
AD_DETAIL_UNARY(floor)

}  // namespace adfold
"""


def reference(name: str, code: str) -> tuple[str, list[str]]:
    faults: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        header = Path(folder, name)
        header.write_text(code)
        return SCRIPT["reference"]([header], faults), faults


class Reference(unittest.TestCase):
    def test_a_declaration_stands_above_its_text(self) -> None:
        text, faults = reference("a.h", C)
        self.assertIn("ad_real ad_first(const ad_real *x);\n```\n\nGives `x[0]`.", text)
        cxx_text, cxx_faults = reference("a.hpp", CXX)
        self.assertIn("real floor(real x);\n```\n\nRounds down.", cxx_text)
        self.assertEqual(faults + cxx_faults, [])

    def test_a_name_without_text_fails(self) -> None:
        for name, code, fault in (
            ("a.h", C + "\nAD_API void ad_bare(void);\n", "no text for: void ad_bare"),
            ("a.h", C + "\nenum { AD_BARE = 1 };\n", "no text for: enum { AD_BARE"),
            ("a.h", C + "\n/* The rest is private. */\n#define ad_hidden 1\n", "has ad_hidden"),
            ("a.hpp", CXX.replace("// Rounds down.\n", ""), "no text for: real floor"),
        ):
            with self.subTest(fault):
                self.assertIn(fault, "".join(reference(name, code)[1]))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
