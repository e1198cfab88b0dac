"""Fit the model that finds a secret in a sentence, and write it to the package.

    python -m benchmarks.fit_secret

Its examples are the frames in harness/quality/statements/secrets.txt, filled with random values.
The other statements there are taken to hold no secret. It first prints cross-validated figures.
"""

import random
import re
import string

import numpy as np
from scipy import sparse

from benchmarks.regression import gram_matrix, regress
from harness.quality import statements
from memd.inference.kinds.features import BUCKETS
from memd.inference.kinds.logistic import Logistic
from memd.inference.kinds.secret import LIKELY, may_name_one, shapes

PENALTY = 0.1
FILLINGS = 16
FOLDS = 5
# Nobody has labelled the other statements, and one with such a word may well hold a secret.
MAY_TELL = re.compile(r"(?i)pass(?:w|c|ph)|\b(?:pw|pin|cv[vc]|code is|iban|ssn|login)\b|\d{4} \d")


def filled(frame, words, chance):
    """{w} is a word, perhaps with digits and signs, {p} is a phrase, and {n} is a number."""

    def value(slot):
        number = "".join(chance.choices(string.digits, k=chance.choice([3, 4, 4, 6])))
        first, second, third = chance.sample(words, 3)
        jumble = "".join(chance.choices(string.ascii_letters + string.digits, k=10))
        mixed = [first, first + second, first + number[:2], f"{first.title()}{number}!", jumble]
        mixed += [f"{first}-{second}-{number[:2]}", first + number[0]]
        return {"n": number, "p": f"{first} {second} {third}", "w": chance.choice(mixed)}[slot[1]]

    return re.sub(r"\{([npw])}", value, frame)


def cases():
    """Each is a text, whether it tells a secret, and its fold. A frame stays within one fold."""
    chance = random.Random(0)
    others = [each.text for each in statements.training() if not MAY_TELL.search(each.text)]
    words = sorted({word for text in others for word in re.findall(r"\b[a-z]{4,8}\b", text)})
    short = [text for text in others if len(text) < 60]
    found = [(text, False, number % FOLDS) for number, text in enumerate(others)]
    for number, (frame, tells) in enumerate(statements.signed("secrets.txt")):
        for filling in range(FILLINGS):
            # A secret is often told in passing.
            parts = [filled(frame, words, chance), *chance.sample(short, filling % 2)]
            chance.shuffle(parts)
            found.append((chance.choice([" ", ", "]).join(parts), tells, number % FOLDS))
    return [each for each in found if may_name_one(each[0])]


def fit(found):
    texts, truth, _ = zip(*found, strict=True)
    table = sparse.hstack([gram_matrix(texts), shapes(texts), np.ones((len(texts), 1))])
    weights = regress(table, truth, np.ones(len(texts)), PENALTY)
    return Logistic(weights[None, :BUCKETS], weights[BUCKETS:])


if __name__ == "__main__":
    every, flagged = cases(), {True: [], False: []}
    for fold in range(FOLDS):
        texts, truth, _ = zip(*(each for each in every if each[2] == fold), strict=True)
        chances = fit([each for each in every if each[2] != fold]).chances(texts, shapes(texts))
        for tells, chance in zip(truth, chances, strict=True):
            flagged[tells].append(chance >= LIKELY)
    for tells, name in (True, "secrets"), (False, "others"):
        print(f"{name:8} {sum(flagged[tells])} of {len(flagged[tells])} are taken for secrets")
    fit(every).save("secret")
