"""The speed benchmark's table and plot."""

from html import escape
from typing import NamedTuple

_ROW, _LEFT, _BAR, _WIDTH = 44, 330, 380, 860
_OWN, _OTHER = "#2a7f62", "#a8b0b5"


class Measure(NamedTuple):
    name: str
    unit: str
    value: float
    against: float | None = None
    """What `value` is compared with."""
    other: str = ""
    """The name of that."""


def table(measures: list[Measure]) -> str:
    lines = ["| Measure | Result | Compared with | Ratio |", "|---|---|---|---|"]
    for name, unit, value, against, other in measures:
        compared = f"{_number(against)}, {other} | {value / against:.2f}" if against else "|"
        lines.append(f"| {name} | {_number(value)} {unit} | {compared} |")
    return "\n".join(lines)


def plot(measures: list[Measure]) -> str:
    """A pair of bars for each measure that is compared with something."""
    pairs = [each for each in measures if each.against]
    height = _ROW * len(pairs) + 16
    parts = [f'<rect width="{_WIDTH}" height="{height}" fill="white"/>']
    for row, (name, unit, value, against, other) in enumerate(pairs):
        top, label = _ROW * row + 12, escape(name.replace("`", ""))
        parts.append(f'<text x="{_LEFT - 10}" y="{top + 12}" text-anchor="end">{label}</text>')
        for y, amount, colour, text in (top, value, _OWN, unit), (top + 17, against, _OTHER, other):
            length = round(_BAR * amount / max(value, against))
            parts += [
                f'<rect x="{_LEFT}" y="{y}" width="{length}" height="15" fill="{colour}"/>',
                f'<text x="{_LEFT + length + 6}" y="{y + 12}">{_number(amount)} {text}</text>',
            ]
    head = f'viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {head}>', *parts, "</svg>\n"])


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
