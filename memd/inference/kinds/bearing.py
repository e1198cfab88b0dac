"""From a request to what bears on it: from "plan three dinners" to "I'm coeliac".

The two are seldom near in meaning, so a learned linear map moves the request's vector.
`python -m benchmarks.fit_profile` fits one for each built-in embedder.
"""

from functools import cache

import numpy as np

from memd.inference.embedder import Vectors, unit_rows
from memd.inference.kinds.logistic import fitted_file, is_fitted


def towards_constraints(request: Vectors, embedder: str | None) -> Vectors:
    """The vector stays as it is if that embedder has no map."""
    if not is_fitted(name := f"bearing/{embedder}"):
        return request
    down, up = _factors(name)
    return np.asarray(unit_rows((request + request @ down @ up)[None])[0])


@cache
def _factors(name: str) -> tuple[Vectors, Vectors]:
    with np.load(fitted_file(name)) as stored:
        return stored["down"].astype(np.float32), stored["up"].astype(np.float32)
