"""Model-written, model-labelled sentences for the kinds model. `test.tsv` is never fitted on.

A line has a kind or `relayed`, then 1 if it announces a change, then the text. `?` is not known.
`talk/` has what users say in conversation. Before the text, a line there says from 0 to 2 how much
a later conversation should know the sentence.
"""

import random
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.quality import threads
from memd.inference.embedder import unit_rows
from memd.inference.kinds.head import Chances
from memd.store.records.labels import KINDS
from memd.text.sentences import sentences

_HERE = Path(__file__).parent
_STANDING = 4  # Rules, constraints, preferences and states come first among the kinds.
_HEADING = 2  # They are few, beside the other lines that end in a colon.
_THREAD = 0.4  # Threads are many and avoid plain wording, which they must not drown.


class Statement(NamedTuple):
    kind: str
    change: str
    text: str
    worth: str = "?"
    weight: float = 1


class Message(NamedTuple):
    text: str
    passed: list[str]
    """The parts that are somebody else's words."""


def _fields(files, separator="\t"):
    lines = (line for file in sorted(files) for line in file.read_text("utf-8").splitlines())
    return [line.split(separator) for line in lines if line]


def _read(*files):
    return [Statement(*fields) for fields in _fields(files)]


def talk():
    found = _fields((_HERE / "talk").glob("*.tsv"))
    return _untested(Statement(kind, change, text, worth) for kind, change, worth, text in found)


def headings():
    """Lines that introduce a list, each with the kind of what it lists. They lack their colon."""
    found = _fields([_HERE / "headings.tsv"])
    return [Statement(kind, "0", text, weight=_HEADING) for kind, text in found]


def signed(name):
    """The sentences of a file in which each follows + or -, and whether it is +."""
    return [(line[2:], line[0] == "+") for [line] in _fields([_HERE / name])]


def with_worth():
    written = (Statement("?", "?", text, "02"[yes]) for text, yes in signed("worth.txt"))
    return talk() + _untested(written)


def requests():
    """Lists of a constraint and then some requests that it bears on."""
    return _fields([_HERE / "requests.txt"], " | ")


def messages():
    """To fit on. In the file, [[ and ]] enclose what the user passes on."""
    texts = (text.replace("\\n", "\n") for _, text in _fields([_HERE / "passed_on.tsv"]))
    return [
        Message(re.sub(r"\[\[|]]", "", text), re.findall(r"(?s)\[\[(.*?)]]", text))
        for text in texts
    ]


def held_out_messages():
    """Whether a phrase is "passed" on or the user's "own", the phrase, and its message."""
    found = _fields([_HERE / "passed_on_test.tsv"])
    return [(whose, phrase, text.replace("\\n", "\n")) for whose, phrase, text in found]


def first_words():
    """Never fitted on. A language, whether a message belongs "in" the profile or "out", and it."""
    found = _fields([_HERE / "first_words_test.tsv"])
    return [(language, belongs, text.replace("\\n", "\n")) for language, belongs, text in found]


def wrappers():
    """What users say before or after a text that they pass on."""
    return [line for [line] in _fields([_HERE / "wrappers.txt"])]


def _threads():
    """A fact, and what later changes it. Their kinds are not known."""
    for _, _, first, later, _ in threads.load():
        yield Statement("?", "0", first, weight=_THREAD)
        # A full sentence may be an assistant's restatement, and a dash stands for none.
        if later != "-" and not (later[0].isupper() and later.endswith(".")):
            yield Statement("?", "1", later, weight=_THREAD)


def held_out():
    return _read(_HERE / "test.tsv")


def training():
    written = _read(*(_HERE / "train").glob("*.tsv"))
    return _untested([*written, *talk(), *_lead_ins(written), *_threads()])


def _lead_ins(written):
    """Lines that end in a colon. Most head no lasting list, or the colon would sound lasting."""
    passing = [each for each in written if each.kind in KINDS[_STANDING:]]
    pointers = [*wrappers(), *(text for text, points in signed("pointers.txt") if points)]
    found = [*headings(), *random.Random(0).sample(passing, 600)]
    found += [Statement("relayed", "0", text) for text in pointers]
    return [each._replace(text=f"{each.text.rstrip('.?!:')}:") for each in found]


def _untested(statements):
    """Two writers may hit on the same short sentence, and it must not be both fitted and tested."""
    tested = {_letters(text) for *_, text in first_words()}
    tested |= {_letters(each.text) for each in held_out()}
    return [each for each in statements if _letters(each.text) not in tested]


def _letters(text):
    return "".join(filter(str.isalnum, text.casefold())) or text


async def sentence_vectors(embedder, statements, together=1):
    """Each statement's vector, from a note of it and random others."""
    order = random.Random(0).sample(range(len(statements)), len(statements))
    notes = [order[start : start + together] for start in range(0, len(order), together)]
    embedded = await embedder.embed(["\n".join(statements[i].text for i in n) for n in notes])
    vectors = np.zeros((len(statements), embedder.dimensions), np.float32)
    for note, rows in zip(notes, embedded.sentences, strict=True):
        owners = [i for i in note for _ in sentences(statements[i].text)]
        np.add.at(vectors, owners[: len(rows)], rows[: len(owners)])
    return unit_rows(vectors)


def measure(statements, chances: Chances):
    """Accuracy over the seven kinds, and for each yes-or-no question the area under its ROC."""
    kinds = np.array([KINDS.index(s.kind) if s.kind in KINDS else -1 for s in statements])
    own, guessed = kinds >= 0, chances.kinds.argmax(axis=1)
    changes = np.array([each.change == "1" for each in statements])
    return {
        "kind": (guessed == kinds)[own].mean(),
        "standing": _auc(chances.kinds[own, :_STANDING].sum(axis=1), kinds[own] < _STANDING),
        "relayed": _auc(chances.relayed, ~own),
        "change": _auc(chances.change[own], changes[own]),
    }


def _auc(scores, truth):
    return (np.sign(scores[truth, None] - scores[~truth]).mean() + 1) / 2
