#!/usr/bin/env python3
"""Draws docs/benchmark.svg from the tables of docs/performance.md, with gnuplot. With --check it
fails unless the chart shows those figures."""

import argparse
import hashlib
import re
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
CHART = DOCS / "benchmark.svg"


@dataclass
class Series:
    column: str  # its heading in the table
    label: str
    style: str


@dataclass
class Panel:
    title: str
    baseline: str
    divisor: str | None  # the baseline's column, unless the table has ratios already
    series: list[Series]


BLUE, SKY = "pointtype 7 linecolor '#0b4f9e'", "pointtype 5 linecolor '#56b4e9'"
GREEN, ORANGE = "pointtype 9 linecolor '#009e73'", "pointtype 13 linecolor '#d55e00'"
PANELS = [
    Panel(
        "Your own loops, on the CPU",
        "Adept, which is serial",
        "Adept, ms",
        [
            Series("scalar, ms", "scalar form, 1 thread", SKY),
            Series("scalar, 2 threads, ms", "scalar form, 2 threads", BLUE),
            Series("loop, 2 threads, ms", "loop form, 2 threads", GREEN),
        ],
    ),
    Panel(
        "Kernels, on two CPU cores",
        "a gradient written by hand",
        None,
        [
            Series("JAX, times that", "JAX", ORANGE),
            Series("`simd`, times that", "adfold, interpreted (simd)", SKY),
            Series("`auto`, times that", "adfold, by default (auto)", BLUE),
        ],
    ),
    Panel("Kernels, on an H100 GPU", "JAX", "JAX, ms", [Series("adfold, ms", "adfold", BLUE)]),
]

SETUP = """
set terminal svg size 1080, 400 dynamic noenhanced font 'sans-serif,13' background 'white'
set multiplot
set logscale x
set tics nomirror scale 0
set border 0
set grid xtics ytics linetype 1 linecolor '#e2e2e2'
set tmargin at screen 0.92
set bmargin at screen 0.31
set title font 'sans-serif,16' offset 0, -0.7
set label 'Further left is faster.' at screen 0.98, 0.04 right
"""


def table_with(page: str, columns: list[str]) -> dict[str, dict[str, float]]:
    """Each workload's figures, from the first table that has these columns."""
    for table in re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE):
        heading, _, *rows = ([cell.strip() for cell in r.split("|")] for r in table.splitlines())
        if all(column in heading for column in columns):
            figures = {row[1]: {c: row[heading.index(c)] for c in columns} for row in rows}
            return {
                name.strip("`"): {c: float(x.replace(",", "")) for c, x in cells.items() if x}
                for name, cells in figures.items()
                if name.startswith("`")
            }
    sys.exit(f"docs/performance.md has no table with the columns {columns}")


def commands(page: str, panel: Panel, place: int) -> str:
    divisor = [panel.divisor] if panel.divisor else []
    rows = table_with(page, [series.column for series in panel.series] + divisor)
    plots, data, ratios = [], [], [1.0]
    for series in panel.series:
        own = {
            k: row[series.column] / (row[panel.divisor] if panel.divisor else 1)
            for k, row in enumerate(rows.values())
            if series.column in row
        }
        own[len(rows) + 1] = statistics.geometric_mean(own.values())
        plots.append(f"'-' {series.style} pointsize 0.85 title '{series.label}'")
        data += [f"{ratio:.4g} {k}" for k, ratio in own.items()] + ["e"]
        ratios += own.values()
    names = ", ".join(f"'{name}' {k}" for k, name in enumerate([*rows, "", "geom. mean"]) if name)
    left = 0.09 + place / len(PANELS)
    return "\n".join(
        [
            f"set lmargin at screen {left:.3f}; set rmargin at screen {left + 0.225:.3f}",
            f"set key at screen {left - 0.01:.3f}, 0.165 left top Left reverse samplen 1",
            f"set title '{panel.title}'; set xlabel 'time over that of {panel.baseline}'",
            f"set xrange [{min(ratios) / 1.3:.3g}:{max(ratios) * 1.3:.3g}]",
            "set xtics (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200)",
            f"set yrange [{len(rows) + 1.5}:-0.5]; set ytics ({names})",
            "set arrow 1 from 1, graph 0 to 1, graph 1 nohead linewidth 2 linecolor '#555555'",
            f"plot {', '.join(plots)}",
            *data,
            "unset label\n",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing")
    is_check = parser.parse_args().check

    page = (DOCS / "performance.md").read_text()
    script = SETUP + "".join(commands(page, panel, k) for k, panel in enumerate(PANELS))
    # Versions of gnuplot draw differently, so the check is of what it was asked to draw.
    stamp = f"<!-- scripts/chart.py {hashlib.sha256(script.encode()).hexdigest()} -->\n"
    if not is_check:
        CHART.write_text(subprocess.check_output(["gnuplot"], input=script, text=True) + stamp)
    elif not CHART.read_text().endswith(stamp):
        sys.exit("docs/benchmark.svg is out of date: run scripts/chart.py")


if __name__ == "__main__":
    main()
