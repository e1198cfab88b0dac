"""Benchmark files, in their publishers' formats, as conversations with questions about them."""

import gzip
import json
import random
import re
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path
from typing import Any

from msgspec import Struct, convert

AGENTS_AT_WORK = Path(__file__).with_name("agents_at_work.txt")
CHAINS = Path(__file__).with_name("chains.txt")
EVERYDAY, SET_ASIDE, TECHNICAL = (
    Path(__file__).with_name("histories") / name for name in ("everyday", "set_aside", "technical")
)

_ROLES = {"u": "user", "a": "assistant", "t": "tool"}
_SAID = re.compile(r"(\d+) ([uat])(?:/([^:]+))?: (.*)")
_ASKED = re.compile(r"Q (\w+) ?([\d -]*)/?([\d -]*): (.*?)(?: => (.*))?")
_LOCOMO_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open", 4: "single-hop"}


class Turn(Struct, frozen=True):
    """What memd is told. Its fields are those of a `turn` event, and none carries a label."""

    id: str
    text: str
    session: str
    at: datetime
    speaker: str | None = None
    role: str = "user"


class Question(Struct, frozen=True):
    text: str
    at: datetime
    category: str
    evidence: tuple[str, ...]  # turn ids, oldest first; none when there is no answer
    answer: str
    stale: tuple[str, ...] = ()  # turn ids that the evidence should be ahead of


class Conversation(Struct, frozen=True):
    """One space's turns, oldest session first."""

    name: str
    turns: list[Turn]
    questions: list[Question]
    profile: list[tuple[str, ...]] = []  # for each thing that always applies, its turn ids
    outdated: tuple[str, ...] = ()
    still_true: tuple[str, ...] = ()


def load(path: Path) -> list[Conversation]:
    """Read a LoCoMo or LongMemEval file, perhaps gzipped, a transcript, or histories."""
    if path.is_dir():
        return _histories(path)
    if path == CHAINS:
        return _chains(path.read_text(encoding="utf-8").split("\n\n")[2:])
    if path.suffix == ".txt":
        return _transcripts(path.read_text(encoding="utf-8"))
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        samples = json.load(file)
    return [_locomo(each) if "qa" in each else _longmemeval(each) for each in samples]


def _locomo(sample: dict[str, Any]) -> Conversation:
    sessions = sample["conversation"]
    turns = []
    for session in filter(re.compile(r"session_\d+").fullmatch, sessions):
        at = _utc(sessions[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
        for said in sessions[session]:
            text = f"{said['text']} {said.get('blip_caption', '')}".strip()
            turns.append(Turn(said["dia_id"], text, session, at, said["speaker"]))
    turns.sort(key=lambda turn: turn.at)
    asked = turns[-1].at + timedelta(days=1)
    questions = []
    for qa in sample["qa"]:
        cited = re.findall(r"D\d+:\d+", " ".join(qa["evidence"]))
        evidence = tuple(turn.id for turn in turns if turn.id in cited)
        if evidence and (category := _LOCOMO_CATEGORIES.get(qa["category"])):
            questions.append(Question(qa["question"], asked, category, evidence, str(qa["answer"])))
    return Conversation(sample["sample_id"], turns, questions)


def _longmemeval(sample: dict[str, Any]) -> Conversation:
    layout = "%Y/%m/%d (%a) %H:%M"
    dates = [_utc(date, layout) for date in sample["haystack_dates"]]
    sessions = sorted(zip(dates, sample["haystack_sessions"], strict=True), key=lambda s: s[0])
    turns, evidence = [], []
    # Sessions are renumbered, because the file's own ids give the answer away.
    for number, (at, session) in enumerate(sessions):
        for position, said in enumerate(session):
            if said["content"].strip():
                id = f"s{number}:{position}"
                turns.append(Turn(id, said["content"], f"s{number}", at, role=said["role"]))
                if said.get("has_answer"):
                    evidence.append(id)
    asked = _utc(sample["question_date"], layout)
    question = Question(
        sample["question"], asked, sample["question_type"], tuple(evidence), str(sample["answer"])
    )
    return Conversation(sample["question_id"], turns, [question] if evidence else [])


def _transcripts(text: str) -> list[Conversation]:
    """Read the format that the head of `agents_at_work.txt` describes."""
    return [_transcript(*part.strip().split("\n")) for part in re.split(r"(?m)^= ", text)[1:]]


def _transcript(name: str, *lines: str) -> Conversation:
    turns: list[Turn] = []
    questions, marked = [], {}
    for line in filter(None, lines):
        if line.startswith("@ "):
            session, at = line[2:], _utc(line[2:], "%Y-%m-%d %H:%M")
        elif line.startswith("? "):
            category, asked, marks, answer = (part.strip() for part in line[2:].split("|"))
            evidence = tuple(f"t{n}" for n in sorted(marked[mark] for mark in marks.split()))
            questions.append(Question(asked, at + timedelta(days=1), category, evidence, answer))
        else:
            head, text = line.split(": ", 1)
            who, _, mark = head.partition(" #")
            speaker, _, role = who.partition("/")
            marked[mark] = len(turns)
            text = text.replace("\\n", "\n")
            turns.append(Turn(f"t{len(turns)}", text, session, at, speaker or None, role or "user"))
    return Conversation(name, turns, questions)


def _histories(folder: Path) -> list[Conversation]:
    """Of a history that is there in both formats, the text is read."""
    files = {file.stem: file for suffix in ("json", "txt") for file in folder.glob(f"*.{suffix}")}
    if not files:
        raise FileNotFoundError(f"{folder} has no history: no .txt or .json file")
    return [
        _history(file) if file.suffix == ".txt" else _json_history(file)
        for _, file in sorted(files.items())
    ]


def _json_history(file: Path) -> Conversation:
    told = json.loads(file.read_bytes())
    asked = datetime.fromisoformat(told["asked_at"])
    questions = [
        Question(q["text"], asked, q["kind"], tuple(q["evidence"]), "", tuple(q.get("stale", ())))
        for q in told["questions"]
    ]
    profile = list(map(tuple, told["profile"]))
    labels = tuple(told["outdated"]), tuple(told["still_true"])
    return Conversation(file.stem, convert(told["turns"], list[Turn]), questions, profile, *labels)


def _history(file: Path) -> Conversation:
    """Read the format that `histories/README.md` describes."""
    head, *lines = filter(None, map(str.strip, file.read_text(encoding="utf-8").splitlines()))
    asked = _utc(head, "asked %Y-%m-%dT%H:%M")
    turns, questions, labels, sessions = [], [], {}, 0
    for line in lines:
        if line.startswith("# "):
            sessions, at = sessions + 1, _utc(line.split()[1], "%Y-%m-%dT%H:%M")
        elif said := _SAID.fullmatch(line):
            number, role, speaker, text = said.groups()
            lined = text.replace("\\n", "\n")
            turns.append(Turn(f"t{number}", lined, f"s{sessions}", at, speaker, _ROLES[role]))
            at += timedelta(seconds=45 + len(text) % 90)
        elif question := _ASKED.fullmatch(line):
            kind, evidence, stale, text, answer = question.groups("")
            questions.append(Question(text, asked, kind, _ids(evidence), answer, _ids(stale)))
        else:
            label, _, numbers = line.partition(" ")
            is_grouped = label == "profile"
            labels[label] = list(map(_ids, numbers.split(","))) if is_grouped else _ids(numbers)
    return Conversation(file.stem, turns, questions, **labels)


def _chains(blocks: list[str]) -> list[Conversation]:
    """Spaces of one to six facts. A fact's sentences are said a month apart.

    Every third fact stops at its first version, and most spaces also have unrelated talk. So a
    short, plain fact must hold its own against long turns that announce other changes.
    """
    spaces, sizes, start = [], cycle([1, 2, 6, 3]), datetime(2025, 1, 1, tzinfo=UTC)
    chats = [each.turns for each in load(EVERYDAY) if each.turns[1].role != "user"]
    others, chance = cycle([0, 12, 40]), random.Random(0)
    while blocks:
        turns, questions, size = [], [], next(sizes)
        for fact, block in enumerate(blocks[:size]):
            (_, asked), *said = (line.split(": ", 1) for line in block.strip().split("\n"))
            said = said[:1] if (len(blocks) - fact) % 3 == 0 else said
            for month, (_, text) in enumerate(said):
                at = start + timedelta(days=30 * month + 3 * fact)
                turns.append(Turn(f"{fact}.{month}", text, f"{at:%F}", at))
            *stale, present = (f"{fact}.{n}" for n, (mark, _) in enumerate(said) if mark != "X")
            kind = "current" if stale else "distinct" if said[1:] else "fact"
            questions += [
                Question(text, start + timedelta(days=300), kind, (present,), "", tuple(stale))
                for text in asked.split(" | ")
            ]
        for number, turn in enumerate(chance.choice(chats)[-1 - next(others) : -1]):
            at = start + timedelta(days=25 * (number // 6) + 1, minutes=number)
            turns.append(Turn(turn.id, turn.text, f"{at:%F}T", at, role=turn.role))
        turns.sort(key=lambda turn: turn.at)
        spaces.append(Conversation(f"facts-{len(spaces)}", turns, questions))
        blocks = blocks[size:]
    return spaces


def _ids(numbers: str) -> tuple[str, ...]:
    """The ids of turns that are listed as in "3 7-9"."""
    ranges = (each.partition("-") for each in numbers.split())
    return tuple(f"t{n}" for low, _, high in ranges for n in range(int(low), int(high or low) + 1))


def _utc(text: str, layout: str) -> datetime:
    return datetime.strptime(text, layout).replace(tzinfo=UTC)
