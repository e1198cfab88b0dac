"""Fit the models that find somebody else's text in a message, and write them to the package.

    python -m benchmarks.fit_passed_on

Their examples are in harness/quality/statements. Users' own words come from there too, and from
the everyday histories that the profile's worth is fitted on.
"""

import random
import re

import numpy as np
from scipy import sparse

from benchmarks.fit_profile import seen_histories
from benchmarks.regression import gram_matrix, regress
from harness.quality import statements
from memd.inference.kinds.features import BUCKETS
from memd.inference.kinds.logistic import Logistic
from memd.inference.kinds.passed_on import features
from memd.store.records.labels import KINDS
from memd.text.lists import is_heading, without_bullet
from memd.text.sentences import sentences

MAY_POINT = re.compile(r"(?i)(?:\S+ ){1,3}(?:this|these|that|the following)\b")
BULLETS = ("-", "-", "*", "•", "{}.", "")
PENALTY = 0.1
SCALES = (1, 0.7, 0.7)  # The words at a message's ends are penalised more than those of the whole.


def fit_pointer(own_messages):
    written = statements.signed("pointers.txt")
    own = [each.text for each in statements.training() if each.kind in KINDS]
    own = [text for text in own if not is_heading(text)]
    own += [text[start:end] for text in own_messages for start, end in sentences(text)]
    # Nobody has labelled these, and a request with such a word may well point at a text.
    own = [text for text in own if not MAY_POINT.match(text)]
    # A pointer is still one with a few more words after it.
    chance = random.Random(0)
    written += [
        (" ".join([text, *chance.choice(own).split()[-count:]]), True)
        for text, points in written
        for count in (2, 4, 6)
        if points
    ]
    # A request's heading may be either: "Compare these:".
    headings = [each for each in statements.headings() if each.kind != "request"]
    written += [(each.text, each.kind == "relayed") for each in headings]
    cases = [(*each, 3) for each in written] + [(text, False, 1) for text in own]
    texts, truth, weights = zip(*cases, strict=True)
    table = sparse.hstack([gram_matrix(texts), np.ones((len(texts), 1))])
    found = regress(table, truth, weights, PENALTY)
    return Logistic(found[None, :BUCKETS], found[BUCKETS:])


def passing_on_cases(messages, own_messages):
    """Each is a text, whether it passes something on, and what it counts for."""
    chance = random.Random(0)
    passed = [text for each in messages for text in each.passed]
    cases = [(each.text, bool(each.passed), 2) for each in messages]
    for wrapper in statements.wrappers():
        before, after = chance.sample(passed, 2)
        gap = chance.choice([" ", " ", "\n"])
        cases += [(wrapper + gap + after, True, 0.7), (before + gap + wrapper, True, 0.4)]
    # With nothing said about it, a pasted text cannot be told from the user's own.
    cases += [(text, False, 0.7) for text in passed]
    lasting = [each.text for each in statements.training() if each.kind in KINDS[:4]]
    cases += [(text, False, 0.6) for text in own_messages + chance.sample(lasting, 2000)]
    return cases + list(list_cases(chance))


def list_cases(chance):
    """A list is the user's own, unless something that is said about it shows otherwise."""
    short = [each for each in statements.training() if len(each.text) < 50 and each.text.isascii()]
    lasting = [each.text for each in short if each.kind in KINDS[:4]]
    rules = [each.text for each in short if each.kind == "rule"]

    def some_list():
        bullet, pool = chance.choice(BULLETS), chance.choice([lasting, rules])
        items = [without_bullet(text) for text in chance.sample(pool, chance.randint(2, 4))]
        if chance.random() < 0.5:
            items = [text.capitalize().rstrip(".") for text in items]
        return "\n".join(f"{bullet.format(n)} {text}".strip() for n, text in enumerate(items, 1))

    for heading in statements.headings():
        if heading.kind != "request":
            for colon in ":", "":
                yield f"{heading.text}{colon}\n{some_list()}", heading.kind == "relayed", 0.5
    for wrapper in statements.wrappers():
        yield "\n".join(chance.sample([wrapper, some_list()], 2)), True, 0.5
        yield from ((some_list(), False, 0.5) for _ in range(3))


def fit_passing_on(cases):
    messages, truth, weights = zip(*cases, strict=True)
    texts, figures = zip(*map(features, messages), strict=True)
    parts = zip(zip(*texts, strict=True), SCALES, strict=True)
    known = np.column_stack([np.array(figures, float), np.ones(len(cases))])
    table = sparse.hstack([*(gram_matrix(part) * scale for part, scale in parts), known])
    words, rest = np.split(regress(table, truth, weights, PENALTY), [len(SCALES) * BUCKETS])
    return Logistic(words.reshape(len(SCALES), -1) * np.float32(SCALES)[:, None], rest)


if __name__ == "__main__":
    own = [turn.text for each in seen_histories() for turn in each.turns if turn.role == "user"]
    fit_pointer(own).save("pointer")
    fit_passing_on(passing_on_cases(statements.messages(), own)).save("passing-on")
