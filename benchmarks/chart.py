"""Bar charts as SVG, legible on a light page and on a dark one."""

from collections.abc import Iterator, Mapping
from html import escape

PANEL_WIDTH = 420
LABEL_WIDTH = 185
LONGEST_BAR = 170
LINE = 22
MARGIN = 16
COLUMNS = 2
# The chart has its own background, since a page's theme may differ from the system's.
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.strong { font-weight: 600 } .note { font-size: 12px; fill: #59636e }
.paper { fill: #ffffff } .bar { fill: #8c959f } .featured { fill: #0969da }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .note { fill: #9198a1 }
  .paper { fill: #0d1117 } .bar { fill: #656c76 } .featured { fill: #4493f8 }
}
"""


def bar_chart(
    title: str, panels: Mapping[str, Mapping[str, float]], featured: str, notes: list[str]
) -> str:
    """Each panel maps labels to values, and has its own scale, from zero."""
    panel_height = (max(map(len, panels.values())) + 2) * LINE
    top = MARGIN + 2 * LINE
    parts = [_text(MARGIN, MARGIN + 13, title, "strong")]
    for number, (heading, values) in enumerate(panels.items()):
        row, column = divmod(number, COLUMNS)
        x, y = MARGIN + column * PANEL_WIDTH, top + row * panel_height
        parts += _panel(x, y, heading, values, featured)
    bottom = top + -(-len(panels) // COLUMNS) * panel_height
    parts += [_text(MARGIN, bottom + n * LINE, note, "note") for n, note in enumerate(notes)]
    width, height = MARGIN + COLUMNS * PANEL_WIDTH, bottom + len(notes) * LINE
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img">',
        f"<title>{escape(title)}</title>",
        f"<style>{STYLE}</style>",
        '<rect class="paper" width="100%" height="100%" rx="6"/>',
        *parts,
        "</svg>\n",
    ]
    return "\n".join(lines)


def _panel(
    x: int, y: int, heading: str, values: Mapping[str, float], featured: str
) -> Iterator[str]:
    yield _text(x, y, heading, "strong")
    left, scale = x + LABEL_WIDTH, LONGEST_BAR / max(values.values())
    for label in sorted(values, key=values.__getitem__, reverse=True):
        y += LINE
        length = values[label] * scale
        bar, text = ("featured", "strong") if label == featured else ("bar", "")
        yield _text(x, y, label, text)
        yield f'<rect class="{bar}" x="{left}" y="{y - 12}" width="{length:.1f}" height="15"/>'
        yield _text(left + length + 6, y, f"{values[label]:,.0f}", text)


def _text(x: float, y: float, words: str, kind: str) -> str:
    return f'<text class="{kind}" x="{x:.0f}" y="{y}">{escape(words)}</text>'
