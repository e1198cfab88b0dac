"""The lines that an LLM wrote for the profile, each in place of one note's own sentences."""

from collections.abc import Sequence

from msgspec.structs import replace

from memd.facts.profile import FIRM, LASTING, is_speech
from memd.facts.verdicts import kind_mark
from memd.read.present.load import Loaded
from memd.read.present.profile import ProfileLine
from memd.read.present.show import as_line
from memd.read.scope import Scope


async def written_lines(scope: Scope, items: Sequence[Loaded]) -> dict[int, ProfileLine]:
    """By address. A note has none once somebody has given its kind, or if it tells a secret."""
    space = scope.space
    if not space.state.llm.annotations:
        return {}
    await scope.load_annotations([item.turn.annotation for item in items if item.turn.annotation])
    lines = {}
    for item in items:
        mark = kind_mark(space.corrections_of(item.hit.note), scope.as_of)
        record = space.annotations.get(item.turn.annotation) if item.turn.annotation else None
        if not (mark and record and mark.annotation == record.number and scope.covers(record)):
            continue
        if any(label.is_secret for label in item.occurrence.labels):
            continue
        if (remark := record.remark_on(item.address)) and remark.kind in LASTING and remark.facts:
            text = remark.facts[0]
            line = replace(as_line(item), text=text, asked=None, periods=[], generated=True)
            lines[item.address] = ProfileLine(
                line, text, 0, remark.kind in FIRM, is_speech=is_speech(item.turn)
            )
    return lines
