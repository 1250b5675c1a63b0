"""The example, the benchmark's workloads, and the stub of the extension module."""

import ast
import csv
import re
import runpy
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from adfold import _core

ROOT = Path(__file__).parents[2]


def test_the_soap_film_is_scherks_surface(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(sys, "argv", ["soap_film.py", str(tmp_path / "film.png")])
    runpy.run_path(str(ROOT / "examples" / "soap_film.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed.startswith("passed")
    assert float(re.search(r"within (\S+) of", printed)[1]) < 1e-3
    assert (tmp_path / "film.png").read_bytes().startswith(b"\x89PNG")


def test_the_workloads_have_jaxs_values(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    from numpy_code import WORKLOADS
    from problems import INPUTS, summary

    import adfold

    with (ROOT / "bench" / "expected.csv").open() as file:
        rows = {row[0]: row[2:] for row in csv.reader(file) if row[1] == "small"}
    for name, f in WORKLOADS.items():
        inputs = INPUTS[name](int(rows[name][0]))
        found = summary(*adfold.value_and_grad(f)(inputs.active, *inputs.passive))
        assert_allclose(
            found, [float(number) for number in rows[name][1:]], rtol=1e-9, err_msg=name
        )


def test_the_stub_declares_what_the_module_has():
    def compare(body, actual):
        nodes = {
            getattr(node, "name", None) or node.target.id: node
            for node in body
            if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AnnAssign)
        }
        assert {n for n in nodes if n[0] != "_"} == {n for n in vars(actual) if n[0] != "_"}
        for name, node in nodes.items():
            if isinstance(node, ast.ClassDef):
                compare(node.body, getattr(actual, name))

    compare(ast.parse((ROOT / "python" / "adfold" / "_core.pyi").read_text()).body, _core)
