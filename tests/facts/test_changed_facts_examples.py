"""Model-written, model-labelled examples, from an author who had not seen the rules."""

import csv
from datetime import UTC, datetime
from pathlib import Path

from memd import wire


def examples(name):
    with (Path(__file__).with_name("model_written") / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


async def publish_pairs(memory, space, rows):
    """Each pair goes to a space of its own, two months apart. Returns the spaces."""
    spaces = [f"{space}-{number}" for number in range(len(rows))]
    await memory.send(
        [
            wire.Turn(
                space=own,
                session=which,
                text=row[which].replace("\\n", "\n"),
                speaker=row.get(f"{which}_speaker") or None,
                role=row.get(f"{which}_role", "user"),
                at=datetime(2025, month, 1, tzinfo=UTC),
            )
            for own, row in zip(spaces, rows, strict=True)
            for which, month in [("older", 1), ("newer", 3)]
        ]
    )
    return spaces


async def test_no_true_fact_is_retired(memory, space):
    rows = examples("retire.tsv")
    retired = {"keep": [], "retire": []}
    for own, row in zip(await publish_pairs(memory, space, rows), rows, strict=True):
        if any(note.superseded_by for note in (await memory.list(space=own)).items):
            retired[row["verdict"]].append((row["older"], row["newer"]))
    assert retired["keep"] == []
    assert len(retired["retire"]) == 10


async def test_a_question_gets_the_version_that_it_asks_for(memory, space):
    rows = examples("version-questions.tsv")
    wrong = []
    for own, row in zip(await publish_pairs(memory, space, rows), rows, strict=True):
        first = (await memory.recall(row["question"], space=own, wait_ms=60_000)).notes[0]
        if first.text != row[row["first"]]:
            wrong.append(row["question"])
            assert not any("update" in link.kind for link in first.links), row
    # These pairs are too loosely worded for a link, and are left to the ranker.
    assert len(wrong) <= 9, wrong
