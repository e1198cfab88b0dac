"""The speed benchmark's table and plot."""

from html import escape
from typing import NamedTuple

_ROW, _LEFT, _TARGET, _WIDTH = 26, 330, 190, 860


class Measure(NamedTuple):
    name: str
    unit: str
    value: float
    against: float | None = None
    """What `value` is compared with. The target then applies to their ratio."""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def result(self) -> float:
        return self.value / self.against if self.against else self.value

    @property
    def margin(self) -> float:
        """1 is on target, and more is better."""
        return self.result / self.at_least if self.at_least else self.at_most / self.result

    @property
    def figures(self) -> str:
        both = [_number(value) for value in (self.value, self.against) if value]
        return f"{' against '.join(both)} {self.unit}"


def table(measures: list[Measure]) -> str:
    lines = ["| Measure | Result | Ratio | Target | Met |", "|---|---|---|---|---|"]
    for each in measures:
        ratio, unit = (f"{each.result:.2f}", "") if each.against else ("", f" {each.unit}")
        target = f"≥ {each.at_least}" if each.at_least else f"≤ {each.at_most}"
        met = "yes" if each.margin >= 1 else "**no**"
        lines.append(f"| {each.name} | {each.figures} | {ratio} | {target}{unit} | {met} |")
    return "\n".join(lines)


def plot(measures: list[Measure]) -> str:
    """One bar for each measure, drawn against its target."""
    height, line = _ROW * (len(measures) + 2), _LEFT + _TARGET
    parts = [f'<rect width="{_WIDTH}" height="{height}" fill="white"/>']
    for row, each in enumerate(measures, 1):
        y, length = _ROW * row + 6, round(_TARGET * min(each.margin, 1.9))
        colour = "#2a7f62" if each.margin >= 1 else "#c0533a"
        name = escape(each.name.replace("`", ""))
        parts += [
            f'<text x="{_LEFT - 10}" y="{y + 14}" text-anchor="end">{name}</text>',
            f'<rect x="{_LEFT}" y="{y}" width="{length}" height="18" fill="{colour}"/>',
            f'<text x="{_LEFT + max(length, _TARGET) + 8}" y="{y + 14}">{each.figures}</text>',
        ]
    parts += [
        f'<path d="M{line} 24V{height - 16}" stroke="black" stroke-dasharray="4 3"/>',
        f'<text x="{line}" y="17" text-anchor="middle">target (longer is better)</text>',
    ]
    head = f'viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {head}>', *parts, "</svg>\n"])


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
