"""A quick part of `benchmarks.everyday`, with floors a little under what it measures."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from harness.quality import everyday
from harness.quality.datasets import EVERYDAY, Question, load
from harness.quality.recall import publish

FLOORS = {"current": 0.35, "near": 0.5, "distinct": 0.5, "fact": 0.65, "shown": 0.7, "spared": 1.0}
FLOORS |= {"profile": 0.65, "implicit": 0.8}


async def test_everyday_questions_are_answered(memory, space):
    verdicts = []
    for history in load(EVERYDAY)[::10]:
        await publish(memory, space + history.name, history)
        verdicts.append(await everyday.measure(memory, space + history.name, history))
    shares = everyday.shares(everyday.pooled(verdicts))
    assert {name: shares[name] for name, floor in FLOORS.items() if shares[name] < floor} == {}


def test_a_folder_of_json_histories_is_read_and_an_empty_one_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="no history"):
        load(tmp_path)
    told = {
        "asked_at": "2025-02-01T09:00:00Z",
        "turns": [{"id": "t1", "session": "s1", "at": "2025-01-01T09:00:00Z", "text": "I row"}],
        "questions": [{"text": "my sport?", "kind": "fact", "evidence": ["t1"], "stale": []}],
        "profile": [["t1"]],
        "outdated": [],
        "still_true": [],
    }
    (tmp_path / "rower.json").write_text(json.dumps(told))
    [history] = load(tmp_path)
    assert (history.turns[0].text, history.profile) == ("I row", [("t1",)])
    assert history.questions[0].evidence == ("t1",)


def test_the_present_value_must_be_ahead_of_every_stale_one():
    now = datetime(2025, 1, 1, tzinfo=UTC)
    question = Question("which dose?", now, "current", ("new",), "", ("old",))

    def judged(*ids):
        notes = [SimpleNamespace(turns=[id], score=0.4) for id in ids]
        return dict(everyday.judge(question, notes))

    assert judged("other", "new", "old") == {"current": True, "near": True, "kept": False}
    assert judged("old", "new") == {"current": False, "near": True, "kept": False}
    assert judged("a", "b", "c", "new") == {"current": False, "near": False, "kept": False}
