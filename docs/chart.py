"""Draws speed.svg, the README's chart, from the first table of performance.md: `python3 docs/chart.py`."""

from itertools import dropwhile, takewhile
from pathlib import Path

DOCS = Path(__file__).parent
# The table's column, its label and its colour.
SERIES = [("CUDA", "stencil!", "#2a6fbb"), ("hand-written", "our best hand-written CUDA", "#b4b9c0")]
WIDTH, LEFT, TOP, BAR, GAP = 760, 150, 62, 12, 9


def cases() -> list[tuple[str, list[float]]]:
    lines = (DOCS / "performance.md").read_text(encoding="utf-8").splitlines()
    table = takewhile(lambda line: line.startswith("|"), dropwhile(lambda line: not line.startswith("| case"), lines))
    head, _, *cells = ([cell.strip(" *") for cell in line.strip("|").split("|")] for line in table)
    rows = [dict(zip(head, row)) for row in cells]
    return [(row["case"], [float(row[column]) for column, _, _ in SERIES]) for row in rows if row["CUDA"]]


def text(x: float, y: float, words: object, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {attributes}>{words}</text>'


def bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{BAR - 1}" fill="{colour}"/>'


rows = cases()
scale = (WIDTH - LEFT - 50) / max(max(rates) for _, rates in rows)
row_height = len(SERIES) * BAR + GAP
shapes = [text(LEFT, 22, "Billions of cell updates per second, with time steps fused", 'font-size="15"')]
for n, (_, label, colour) in enumerate(SERIES):
    shapes += [bar(LEFT + 100 * n, 34, BAR, colour), text(LEFT + 100 * n + 18, 44, label)]
for position, (case, rates) in enumerate(rows):
    y = TOP + position * row_height
    shapes.append(text(LEFT - 8, y + BAR + 4, case, 'text-anchor="end"'))
    for n, (rate, (_, _, colour)) in enumerate(zip(rates, SERIES)):
        shapes.append(bar(LEFT, y + n * BAR, rate * scale, colour))
        shapes.append(text(LEFT + rate * scale + 4, y + n * BAR + 10, f"{rate:.0f}", 'font-size="11"'))

size = f'width="{WIDTH}" height="{TOP + len(rows) * row_height}"'
head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#222">'
(DOCS / "speed.svg").write_text("\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"]))
