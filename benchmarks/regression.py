"""What the commands that fit the small models of sentences share."""

import numpy as np
from scipy import optimize, sparse

from memd.inference.kinds.features import BUCKETS, grams


def gram_matrix(texts):
    """A row for each text, and a column for each bucket of n-grams."""
    total = sparse.csr_array((len(texts), BUCKETS), dtype=np.float32)
    for buckets, starts, weights in grams(texts):
        edges = np.append(starts, len(buckets)) * buckets.shape[1]
        values = np.repeat(weights, np.diff(edges))
        total += sparse.csr_array((values, buckets.ravel(), edges), shape=total.shape)
    return total


def minimise(loss, size, penalty, steps=60):
    """`loss` gives a cost and its slope. Half the squared weights, times `penalty`, are added."""

    def penalised(weights):
        cost, slope = loss(weights.astype(np.float32))
        return cost + penalty * (weights @ weights) / 2, slope + penalty * weights

    options = {"maxiter": steps, "maxcor": 5}
    found = optimize.minimize(
        penalised, np.zeros(size), jac=True, method="L-BFGS-B", options=options
    )
    return found.x.astype(np.float32)


def regress(table, truth, weights, penalty, owners=None):
    """Logistic regression. `owners` gives each row's case, whose odds are the sum of its rows'."""
    table, truth, weights = table.astype(np.float32).tocsr(), np.array(truth), np.array(weights)
    owners = np.arange(len(truth)) if owners is None else owners

    def loss(found):
        each = np.exp(np.clip(table @ found, -30, 30))
        odds = np.bincount(owners, each)
        errors = (weights * (1 / (1 + odds) - truth / odds))[owners] * each
        cost = weights @ (np.log1p(odds) - truth * np.log(odds))
        return cost, table.T @ errors.astype(np.float32)

    return minimise(loss, table.shape[1], penalty)
