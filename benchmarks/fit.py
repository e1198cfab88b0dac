"""Fit the ranker's weights, and measure them on conversations that they were not fitted on.

    python -m benchmarks.fit [FILE ...] [--data-dir DIR] [--ablate] [--write]

Our own sets are always among the files. Candidates and features come from the product's own code
and a real Redis.
"""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import anyio
import msgspec
import numpy as np

from benchmarks import everyday, quality, updates
from harness.quality import everyday as measures
from harness.quality import recall
from harness.quality.datasets import AGENTS_AT_WORK, CHAINS, EVERYDAY, TECHNICAL, Question, Turn
from harness.quality.fitting import SUBJECT, THREAD, Case, Fitter
from memd.client.memory import Memory
from memd.client.opening import open_memory
from memd.config import Settings
from memd.daemon.embedded import running
from memd.daemon.worker import Worker
from memd.inference.models import Models
from memd.read.query import understand
from memd.read.rank import order
from memd.read.retrieve.gather import gather, search_words
from memd.read.scope import Scope
from memd.store.addresses import PIECE_BITS

FOLDS = 5
OWN_SETS = EVERYDAY, CHAINS, TECHNICAL, AGENTS_AT_WORK
_FUSION_OFFSET = 60


async def collect(worker: Worker, file: Path, name: str, fold: int, question: Question) -> Case:
    if updates.is_about_present(question):
        *stale, newest = question.evidence
        question = msgspec.structs.replace(question, evidence=(newest,), stale=tuple(stale))
    space = await worker.store.open(name)
    speakers = space.read_speakers()
    await space.fetch(speakers, space.ids.load([*question.evidence, *question.stale]))
    query = understand(question.text, [], speakers.value, question.at)
    embedded = await worker.models.embedder.embed_query(query.text)
    worded = await search_words(scope := Scope(space), query, 10)
    candidates = await gather(scope, query, worded, embedded, "flat")
    evidence, stale = (
        [address >> PIECE_BITS for address in space.ids.found(ids)]
        for ids in (question.evidence, question.stale)
    )
    return Case(file.name, fold, question, query, embedded, candidates, evidence, stale)


def _stray(question: Question, turn: Turn) -> Question:
    """Another's question, turned on this speaker, so that a name alone proves no match."""
    text = re.sub(r"\bI\b", lambda _: turn.speaker or "I", question.text)
    return Question(text, turn.at, "stray", (), "")


async def collect_all(worker: Worker, memory: Memory, files: Sequence[Path]) -> list[Case]:
    """Every question, and strays: questions from one file, asked of another's space."""
    spaces = {file: recall.spaces_of(file) for file in files}
    asked = {file: [q for each in spaces[file].values() for q in each.questions] for file in files}
    cases, chance = [], random.Random(0)
    for file in files:
        # These two ask about the same everyday things, so a stray would often have an answer.
        alike = (EVERYDAY, CHAINS) if file in (EVERYDAY, CHAINS) else (file,)
        foreign = [asked[other] for other in files if other not in alike]
        for number, (name, conversation) in enumerate(spaces[file].items()):
            await recall.publish(memory, name, conversation)
            strays = [
                _stray(chance.choice(chance.choice(foreign)), chance.choice(conversation.turns))
                for _ in conversation.questions[::2]
            ]
            for question in *conversation.questions, *strays:
                cases.append(await collect(worker, file, name, number % FOLDS, question))
    return cases


async def cross_validate(memory: Memory, file: Path, folds: Sequence[order.Weights]) -> None:
    """Ask each conversation through the streams, with the weights that were fitted without it."""
    verdicts, outcomes = [], []
    for number, (space, conversation) in enumerate(recall.spaces_of(file).items()):
        with patch.object(order, "WEIGHTS", folds[number % FOLDS]):
            if file in (EVERYDAY, CHAINS):
                verdicts.append(await measures.measure(memory, space, conversation))
            else:
                outcomes += [await recall.ask(memory, space, q) for q in conversation.questions]
    print(f"\n{file.name}, each conversation with weights fitted without it", flush=True)
    if verdicts:
        everyday.report(measures.pooled(verdicts))
    else:
        quality.report(outcomes)
    if changed := [each for each in outcomes if updates.is_update(each.question)]:
        updates.report(changed)


def hybrid(case: Case) -> np.ndarray:
    """Plain hybrid search: the candidates by reciprocal rank fusion of BM25 and cosine."""
    rows, matches = case.candidates.rows, case.candidates.matches
    words = matches.in_note(rows["address"].astype(np.int64)) @ matches.weights
    by_words, by_meaning = (
        1 / (_FUSION_OFFSET + 1 + np.argsort(np.argsort(-each)))
        for each in (words, rows.vectors @ case.embedded.vectors[0])
    )
    return np.argsort(-by_words * (words > 0) - by_meaning)


def print_row(label: str, cases: Sequence[Case], orders: Sequence[np.ndarray]) -> None:
    recalls = defaultdict(list)
    for case, best_first in zip(cases, orders, strict=True):
        turns = list(dict.fromkeys(case.turns[best_first].tolist()))
        recalls[case.source].append([recall.recall_at(k, turns, case.evidence) for k in (1, 10)])
    means = (np.mean(each, axis=0) for each in recalls.values())
    print(f"{label:30}", *(f"{first:.3f} {ten:.3f}" for first, ten in means), sep="   ", flush=True)


def ablate(fitter: Fitter, cases: Sequence[Case]) -> None:
    """Each row is fitted on all the cases, and scored on them."""
    cases = [case for case in cases if case.evidence and len(case.candidates.rows)]
    print("\nR@1 and R@10 on", ", ".join(dict.fromkeys(case.source for case in cases)))
    print_row("plain hybrid search", cases, list(map(hybrid, cases)))
    for without in [], *([name] for name in SUBJECT | THREAD):
        weights = fitter.order(lambda _: True, without)
        found = [order.order(c.query, c.embedded, c.candidates, weights) for c in cases]
        label = f"without {without[0]}" if without else "all features"
        print_row(label, cases, [each.best_first for each in found])


def write(weights: order.Weights) -> None:
    """JSON, with one line for each feature."""
    networks = {
        job: {
            name: msgspec.json.encode(row.tolist()).decode() for name, row in each.as_rows().items()
        }
        for job, each in weights._asdict().items()
    }
    quoted = msgspec.json.format(msgspec.json.encode(networks)).decode()
    order.WEIGHTS_FILE.write_text(quoted.replace('"[', "[").replace(']"', "]") + "\n")


async def main(
    files: Sequence[Path],
    data_dir: str,
    ablating: bool,
    writing: bool,
    models: Models | None = None,
) -> None:
    settings = Settings.load(data_dir=data_dir)
    async with running(settings, models) as worker, open_memory(settings, timeout=120) as memory:
        cases = await collect_all(worker, memory, files)
        fitter = await anyio.to_thread.run_sync(Fitter, cases)
        folds = [
            await anyio.to_thread.run_sync(fitter.weights, lambda case, n=n: case.fold != n)
            for n in range(FOLDS)
        ]
        for file in files:
            await cross_validate(memory, file, folds)
    if ablating:
        ablate(fitter, cases)
    if writing:
        write(fitter.weights(lambda _: True))


if __name__ == "__main__":
    parser = quality.arguments(__doc__)
    parser.add_argument("--ablate", action="store_true", help="also leave out each feature in turn")
    parser.add_argument("--write", action="store_true", help="replace the product's weights")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        files = [*OWN_SETS, *given.files]
        anyio.run(main, files, given.data_dir or scratch, given.ablate, given.write)
