"""Fit an embedder's lens on our threads, and measure it on the everyday histories.

    python -m benchmarks.fit_lens [--embedder NAME] [--write]

The measure is how often cosine alone has a question's evidence among its first three turns.
"""

from collections import defaultdict
from typing import NamedTuple

import anyio
import click
import numpy as np

from harness.quality import threads
from harness.quality.datasets import EVERYDAY, load
from harness.quality.descent import descend
from memd.config import Settings
from memd.inference.embedder import unit_rows
from memd.inference.lens import Lens
from memd.inference.load import ENGLISH, MULTILINGUAL, load_embedder

BATCH = 384
PENALTY = 0.03  # It keeps the lens near to no lens, so that other sorts of text lose little.
SAME_MATTER = 0.7  # Threads whose questions have this cosine are not each other's wrong answers.


class Recipe(NamedTuple):
    width: int = 64
    sharpness: float = 25
    is_two_sided: bool = False
    blur: float = 0
    """The threads are English, and a translation's vector is never quite the original's."""


RECIPES = {MULTILINGUAL: Recipe(width=128, sharpness=15, is_two_sided=True, blur=0.35)}


def contrast(left, right, is_alike, sharpness):
    """The slopes of the loss for pairing each row of `left` with the same row of `right`."""
    scores = sharpness * left @ right.T
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    odds *= ~is_alike | np.eye(len(odds), dtype=bool)
    errors = odds / odds.sum(axis=1, keepdims=True) - np.eye(len(odds), dtype=np.float32)
    errors *= sharpness / len(odds)
    return errors @ right, errors.T @ left


def fit(questions, firsts, laters, recipe, steps=250):
    """`questions` has a table for each wording. Each table has a row for each thread."""
    chance, dimensions = np.random.default_rng(0), firsts.shape[1]
    shape = 1 + recipe.is_two_sided, dimensions, recipe.width
    narrow = chance.standard_normal(shape, np.float32) / dimensions**0.5
    widen = np.zeros_like(narrow.mT)
    sides = [-1, 0, 0]  # The map of a question, of a first statement and of a later one.

    def in_passing(statements):
        """People say such things in the middle of something else."""
        other = firsts[chance.integers(len(firsts), size=BATCH)]
        return unit_rows(statements + chance.random((BATCH, 1), np.float32) * other)

    def slopes():
        chosen = chance.choice(len(firsts), BATCH, replace=False)
        asked = questions[chance.integers(len(questions), size=BATCH), chosen]
        plain = np.stack([asked, in_passing(firsts[chosen]), in_passing(laters[chosen])])
        if recipe.blur:
            one, other = firsts[chance.integers(len(firsts), size=(2, 3, BATCH))]
            plain += recipe.blur * (one - other)
        moved = plain + plain @ narrow[sides] @ widen[sides]
        lengths = np.linalg.norm(moved, axis=2, keepdims=True)
        seen, by_seen = moved / lengths, np.zeros_like(moved)
        is_alike = asked @ asked.T > SAME_MATTER
        for pair in [0, 1], [0, 2], [1, 2]:
            by_seen[pair] += contrast(*seen[pair], is_alike, recipe.sharpness)
        by_moved = (by_seen - seen * (by_seen * seen).sum(axis=2, keepdims=True)) / lengths
        by_product = 2 * PENALTY * narrow @ widen
        for side, slope in zip(sides, plain.mT @ by_moved, strict=True):
            by_product[side] += slope
        return by_product @ widen.mT, narrow.mT @ by_product

    descend([narrow, widen], slopes, steps=steps, rate=2e-3, decay=0.1)
    return Lens(narrow[0], widen[0], Lens(narrow[1], widen[1]) if recipe.is_two_sided else None)


async def report(embedder, lens):
    found = defaultdict(list)
    for history in load(EVERYDAY):
        asked = [q for q in history.questions if q.evidence and q.category != "time"]
        turns = (await embedder.embed([turn.text for turn in history.turns])).vectors
        questions = (await embedder.embed([question.text for question in asked])).vectors
        ids = np.array([turn.id for turn in history.turns])
        seen = lens.question(questions) @ lens(turns).T
        for name, table in ("plain", questions @ turns.T), ("through the lens", seen):
            for question, cosines in zip(asked, table, strict=True):
                is_near = np.isin(ids[np.argsort(-cosines)[:3]], question.evidence).any()
                found[question.category, name].append(is_near)
    for (category, name), cases in sorted(found.items()):
        print(f"{category:10} {name:18} {np.mean(cases):.2f}")


async def fit_lens(name, write):
    embedder, found = await load_embedder(Settings(embedder=name)), threads.load()
    texts = [
        (each.question, each.reworded, each.first, each.first if each.later == "-" else each.later)
        for each in found
    ]
    *questions, firsts, laters = [
        (await embedder.embed(column)).vectors for column in zip(*texts, strict=True)
    ]
    lens = fit(np.stack(questions), firsts, laters, RECIPES.get(name, Recipe()))
    if write:
        lens.save(name)
    await report(embedder, lens)


@click.command(help=__doc__)
@click.option("--embedder", default=ENGLISH, help="A model that needs no prefixes.")
@click.option("--write", is_flag=True, help="Replace the lens in the package.")
def main(embedder, write):
    anyio.run(fit_lens, embedder, write)


if __name__ == "__main__":
    main()
