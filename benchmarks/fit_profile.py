"""Fit the profile's models, and write them to the package. Fit the kinds heads first.

    python -m benchmarks.fit_profile [--embedder NAME]

Each is fitted on files in harness/quality/statements, and `worth` also on the everyday histories
that are not in `UNSEEN`. The default embedder's run also fits the model that reads words alone.
"""

from typing import NamedTuple

import anyio
import click
import numpy as np
from scipy import sparse, special

from benchmarks.regression import gram_matrix, minimise, regress
from harness.quality import statements
from harness.quality.datasets import EVERYDAY, load
from memd.config import Settings
from memd.inference.kinds.features import BUCKETS
from memd.inference.kinds.head import WORDS_ONLY, head_for, words_head
from memd.inference.kinds.logistic import Logistic, fitted_file
from memd.inference.kinds.worth import figures
from memd.inference.load import ENGLISH, load_embedder
from memd.notes.split import split
from memd.text.sentences import sentences

UNSEEN = ("personal-1", "personal-2", "work-1", "work-2", "work-3")
PENALTY = 0.7
ONCE_TRUE = 0.15  # The worth of a turn that is outdated, or that only answers a question.
WRITTEN = 0.3  # What a sentence counts for that was written alone, beside a turn of a history.
WORTHS = {"0": 0, "1": 0.35, "2": 1}
BEARING_PENALTY = 50
BEARING_SHARPNESS = 15
BEARING_RANK = 64


class Turn(NamedTuple):
    """It is worth as much as its sentences together. Which of them matters is not known."""

    sentences: list[str]
    vectors: np.ndarray
    worth: float
    weight: float = 1


def seen_histories():
    return [each for each in load(EVERYDAY) if each.name not in UNSEEN]


async def turns_of(history, embedder):
    def evidence(*kinds):
        return [id for q in history.questions if q.category in kinds for id in q.evidence]

    worths = dict.fromkeys([*history.outdated, *evidence("current", "distinct")], ONCE_TRUE)
    worths |= {id: 1 for item in (*history.profile, evidence("implicit")) for id in item}
    users = [turn for turn in history.turns if turn.role == "user"]
    pieces = [(turn.id, turn.text[slice(*span)]) for turn in users for span in split(turn.text)]
    embedded = await embedder.embed([text for _, text in pieces])
    said, vectors = {}, {}
    for (id, text), own in zip(pieces, embedded.sentences, strict=True):
        said.setdefault(id, []).extend(text[slice(*span)] for span in sentences(text))
        vectors.setdefault(id, []).extend(own)
    return [Turn(said[id], np.array(vectors[id]), worths.get(id, 0)) for id in said]


async def written_turns(embedder):
    written = [each for each in statements.with_worth() if each.kind != "relayed"]
    vectors = await statements.sentence_vectors(embedder, written, together=3)
    return [
        Turn([each.text], vector[None], WORTHS[each.worth], WRITTEN)
        for each, vector in zip(written, vectors, strict=True)
    ]


def fit_worth(turns, head, is_also_blind=False):
    """With `is_also_blind`, each turn also counts without its words, as one in Korean would."""
    said = [text for turn in turns for text in turn.sentences]
    vectors = np.concatenate([turn.vectors for turn in turns]) if len(head.vector) else None
    known = np.column_stack([figures(said, head.chances(said, vectors), vectors), [1] * len(said)])
    table = sparse.hstack([gram_matrix(said), known])
    if is_also_blind:
        blind = sparse.hstack([sparse.csr_array((len(said), BUCKETS)), known])
        table, turns = sparse.vstack([table, blind]), turns * 2
    owners = np.repeat(np.arange(len(turns)), [len(turn.sentences) for turn in turns])
    truth, weights = [turn.worth for turn in turns], [turn.weight for turn in turns]
    found = regress(table, truth, weights, PENALTY, owners)
    return Logistic(found[None, :BUCKETS], found[BUCKETS:])


async def fit_bearing(embedder):
    """A map after which each request is nearest to its own constraint, among them all."""
    cases = statements.requests()
    constraints = (await embedder.embed([constraint for constraint, *_ in cases])).vectors
    asked = [(number, text) for number, (_, *texts) in enumerate(cases) for text in texts]
    requests = (await embedder.embed([text for _, text in asked])).vectors
    right = np.arange(len(asked)), [number for number, _ in asked]
    shape = embedder.dimensions, embedder.dimensions

    def loss(flat):
        moved = requests + requests @ flat.reshape(shape)
        logs = special.log_softmax(BEARING_SHARPNESS * moved @ constraints.T, axis=1)
        errors = np.exp(logs)
        errors[right] -= 1
        return -logs[right].sum(), BEARING_SHARPNESS * (requests.T @ (errors @ constraints)).ravel()

    down, sizes, up = np.linalg.svd(minimise(loss, np.prod(shape), BEARING_PENALTY).reshape(shape))
    factors = {"down": (down * sizes)[:, :BEARING_RANK], "up": up[:BEARING_RANK]}
    return {name: factor.astype(np.float16) for name, factor in factors.items()}


async def fit_all(name):
    embedder = await load_embedder(Settings(embedder=name))
    turns = [turn for each in seen_histories() for turn in await turns_of(each, embedder)]
    turns += await written_turns(embedder)
    if name == ENGLISH:
        fit_worth(turns, words_head()).save(f"worth/{WORDS_ONLY}")
    fit_worth(turns, head_for(name), is_also_blind=name != ENGLISH).save(f"worth/{name}")
    np.savez(fitted_file(f"bearing/{name}"), **await fit_bearing(embedder))


@click.command(help=__doc__)
@click.option("--embedder", default=ENGLISH, help="A local model that has a kinds head.")
def main(embedder):
    anyio.run(fit_all, embedder)


if __name__ == "__main__":
    main()
