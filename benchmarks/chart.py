"""The chart for the docs: each row's speed against TensorFlow and against the best peer, as bars in an SVG."""

import math
from html import escape

from benchmarks import report

WIDTH, LEFT, RIGHT, TOP, ROW, BAR = 760, 270, 56, 56, 24, 9
SERIES = (("against TensorFlow, with or without XLA", "#9aa5b1"), ("against the best peer", "#0b69a3"))


def svg(tables):
    """`tables` pairs each table's specification with its rows. Bars start at 1x, on a logarithmic scale."""
    sections = [(spec.chart, report.ratios(spec, rows)) for spec, rows in tables]
    powers = [math.log2(ratio) for _, rows in sections for pair in rows.values() for ratio in pair if ratio]
    # The room on the left is for the label of a bar that points that way.
    low, high = math.floor(min([0, *powers]) - 0.3), math.ceil(max([1, *powers]))

    def place(ratio):
        return round(LEFT + (math.log2(ratio) - low) / (high - low) * (WIDTH - LEFT - RIGHT), 1)

    marks, y = [_text(12, 20, "Thalweg's speed", 'font-weight="bold"')], TOP
    for x, (label, colour) in zip((LEFT, LEFT + 280), SERIES):
        marks += [_bar(x, x + BAR, 11, colour), _text(x + BAR + 5, 20, label)]
    for title, rows in sections:
        marks.append(_text(12, y + 16, title, 'font-weight="bold"'))
        for name, pair in rows.items():
            y += ROW
            marks.append(_text(LEFT - 10, y + 14, name, 'text-anchor="end"'))
            for top, ratio, (_, colour) in zip((y, y + BAR + 1), pair, SERIES):
                if ratio:
                    side = 'dx="3"' if ratio >= 1 else 'dx="-3" text-anchor="end"'
                    marks.append(_bar(*sorted((place(1), place(ratio))), top, colour))
                    marks.append(_text(place(ratio), top + BAR - 1, report.times(ratio), f'font-size="10" {side}'))
        y += ROW
    grid = []
    for ratio in (2.0**power for power in range(low, high + 1)):
        grid.append(f'<path d="M{place(ratio)} {TOP}V{y}" stroke="{"#000" if ratio == 1 else "#ddd"}"/>')
        grid.append(_text(place(ratio), TOP - 6, f"{ratio:g}x", 'text-anchor="middle"'))
    frame = f'viewBox="0 0 {WIDTH} {y + 10}" width="{WIDTH}" font-family="sans-serif" font-size="12"'
    background = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', background, *grid, *marks, "</svg>\n"])


def _bar(left, right, top, colour):
    return f'<path d="M{left} {top}H{right}v{BAR}H{left}z" fill="{colour}"/>'


def _text(x, y, words, attributes=""):
    return f'<text x="{x}" y="{y}" {attributes}>{escape(words, quote=False)}</text>'
