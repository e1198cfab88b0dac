"""Fit the heads of the kinds model, and measure them on statements that they were not fitted on.

    python -m benchmarks.fit_kinds [--embedder NAME] [--write]

It fits the head that reads words alone, and one that also reads that embedder's sentence vectors.
"""

import anyio
import click
import numpy as np
from scipy import optimize

from benchmarks.regression import gram_matrix
from harness.quality import statements as data
from memd.config import Settings
from memd.inference.kinds.features import BUCKETS
from memd.inference.kinds.head import WORDS_ONLY, Chances, Head
from memd.inference.load import ENGLISH, load_embedder
from memd.store.records.labels import KINDS

OUTPUTS = len(KINDS) + 2
TOGETHER = 3  # A sentence's token vectors depend on its neighbours, so it is also seen among some.
PENALTY = 0.1
VECTOR_SCALE = 0.5  # Below 1, the weights of the vector are penalised more than those of words.
# Words explain the English statements so well that the vector would get little weight. But only
# the vector carries over to a language with few statements, so it must also do the job alone.
ACROSS_LANGUAGES = {"scale": 1.0, "blind": 1.0}


def targets(statements):
    """The right chance for each output, and what it counts for: 0 if it is not known."""
    truth = [
        [*(each.kind == kind for kind in KINDS), each.kind == "relayed", each.change == "1"]
        for each in statements
    ]
    known = [[*[each.kind in KINDS] * len(KINDS), True, each.change != "?"] for each in statements]
    weights = np.array([[each.weight] for each in statements], np.float32)
    return np.array(truth, np.float32), np.array(known, np.float32) * weights


def cross_entropy(scores, truth, importance):
    """The loss, and its slope at each score."""
    chances = np.column_stack(Chances.from_scores(scores))
    right = np.where(truth, chances, 1 - chances)
    right[:, : len(KINDS)] **= truth[:, : len(KINDS)]
    return -(importance * np.log(right + 1e-9)).sum(dtype=float), importance * (chances - truth)


def fit(statements, views, penalty=PENALTY, scale=VECTOR_SCALE, blind=0.0):
    """Logistic regression. Each view has a vector for each statement, perhaps of no width.

    `blind` is how much each statement also counts without its words.
    """
    words, (truth, known) = gram_matrix([each.text for each in statements]), targets(statements)
    views = [np.column_stack([view * scale, np.ones(len(view), np.float32)]) for view in views]

    def loss(flat):
        weights = flat.reshape(-1, OUTPUTS).astype(np.float32)
        total, slope = penalty * (flat @ flat) / 2, penalty * weights
        from_words, errors = words @ weights[:BUCKETS], 0
        for view in views:
            from_vector = view @ weights[BUCKETS:]
            cost, error = cross_entropy(from_words + from_vector, truth, known / len(views))
            total, errors = total + cost, errors + error
            if blind:
                cost, alone = cross_entropy(from_vector, truth, known * blind / len(views))
                total, error = total + cost, error + alone
            slope[BUCKETS:] += view.T @ error
        slope[:BUCKETS] += words.T @ errors
        return total, slope.ravel().astype(float)

    start = np.zeros((BUCKETS + views[0].shape[1]) * OUTPUTS)
    options = {"maxiter": 120, "maxcor": 5}
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    weights = found.x.reshape(-1, OUTPUTS).astype(np.float32)
    return Head(weights[:BUCKETS], weights[BUCKETS:-1] * scale, weights[-1])


async def views_of(embedder, statements):
    return [await data.sentence_vectors(embedder, statements, n) for n in (1, TOGETHER)]


def tuning(name):
    return {} if name == ENGLISH else ACROSS_LANGUAGES


def report(name, head, test, vectors=None):
    figures = data.measure(test, head.chances([each.text for each in test], vectors))
    print(f"{name:36}", *(f"{what} {value:.3f}" for what, value in figures.items()), sep="  ")


async def fit_heads(name, write):
    train, test = data.training(), data.held_out()
    print(f"{len(train)} statements to fit on, {len(test)} to test on")
    words = fit(train, [np.zeros((len(train), 0), np.float32)])
    report("words", words, test)

    embedder = await load_embedder(Settings(embedder=name))
    both = fit(train, await views_of(embedder, train), **tuning(name))
    for together in 1, TOGETHER:
        vectors = await data.sentence_vectors(embedder, test, together)
        report(f"words and vectors, {together} to a note", both, test, vectors)
    if write:
        words.save(WORDS_ONLY)
        both.save(name)


@click.command(help=__doc__)
@click.option("--embedder", default=ENGLISH, help="A local model.")
@click.option("--write", is_flag=True, help="Replace the heads in the package.")
def main(embedder, write):
    anyio.run(fit_heads, embedder, write)


if __name__ == "__main__":
    main()
