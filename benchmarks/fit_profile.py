"""Fit the profile's models, and write them to the package.

    python -m benchmarks.fit_profile [--embedder NAME]

Each is fitted on files in harness/quality/statements, and `worth` also on the everyday histories
that are not in `UNSEEN`. The default embedder's run also fits the model that reads words alone.
"""

import zlib
from typing import NamedTuple

import anyio
import click
import numpy as np
from scipy import sparse, special

from benchmarks import fit_kinds
from benchmarks.regression import gram_matrix, minimise, regress
from harness.quality import statements
from harness.quality.datasets import EVERYDAY, load
from memd.config import Settings
from memd.inference.kinds.features import BUCKETS
from memd.inference.kinds.head import WORDS_ONLY
from memd.inference.kinds.logistic import Logistic, fitted_file
from memd.inference.kinds.worth import figures
from memd.inference.load import ENGLISH, load_embedder
from memd.notes.split import split
from memd.text.sentences import sentences

UNSEEN = ("personal-1", "personal-2", "work-1", "work-2", "work-3")
PENALTY = 1.5
FOLDS = 4
ONCE_TRUE = 0.15  # The worth of a turn that is outdated, or that only answers a question.
WORTHS = {"0": 0, "1": 0.35, "2": 1}
# What a sentence that was written alone counts for, beside a turn of a history. Far more of them
# are worth knowing than in a conversation, and these weights undo that.
WRITTEN = {"0": 0.45, "1": 0.15, "2": 0.15}
WRITTEN_RULE = 0.45  # The histories have few rules to learn from.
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
    weights = [WRITTEN_RULE if each.kind == "rule" else WRITTEN[each.worth] for each in written]
    return [
        Turn([each.text], vector[None], WORTHS[each.worth], weight)
        for each, vector, weight in zip(written, vectors, weights, strict=True)
    ]


def fold_of(text):
    return zlib.crc32(text.encode()) % FOLDS


def heads_by_fold(train, views, **options):
    """For each fold, a head that has not seen its sentences with a worth.

    A head is too sure of what it was fitted on, and the worth model would learn to trust it so.
    """
    weighed = {each.text for each in statements.with_worth()}
    heads = []
    for fold in range(FOLDS):
        kept = [n for n, e in enumerate(train) if e.text not in weighed or fold_of(e.text) != fold]
        heads.append(fit_kinds.fit([train[n] for n in kept], [v[kept] for v in views], **options))
    return heads


def figures_by_fold(said, vectors, heads, words):
    folds = np.array(list(map(fold_of, said)))
    parts = []
    for fold, head in enumerate(heads):
        texts = [said[number] for number in np.flatnonzero(folds == fold)]
        own = vectors[folds == fold] if len(head.vector) else None
        parts.append(figures(texts, head.chances(texts, own), own, words[fold]))
    return np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))]


def fit_worth(turns, heads, words, is_also_blind=False):
    """With `is_also_blind`, each turn also counts without its words, as one in Korean would."""
    said = [text for turn in turns for text in turn.sentences]
    vectors = np.concatenate([turn.vectors for turn in turns])
    known = np.column_stack([figures_by_fold(said, vectors, heads, words), [1] * len(said)])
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
    train = statements.training()
    words = heads_by_fold(train, [np.zeros((len(train), 0), np.float32)])
    heads = heads_by_fold(
        train, await fit_kinds.views_of(embedder, train), **fit_kinds.tuning(name)
    )
    if name == ENGLISH:
        fit_worth(turns, words, words).save(f"worth/{WORDS_ONLY}")
    fit_worth(turns, heads, words, is_also_blind=name != ENGLISH).save(f"worth/{name}")
    np.savez(fitted_file(f"bearing/{name}"), **await fit_bearing(embedder))


@click.command(help=__doc__)
@click.option("--embedder", default=ENGLISH, help="A local model that has a kinds head.")
def main(embedder):
    anyio.run(fit_all, embedder)


if __name__ == "__main__":
    main()
