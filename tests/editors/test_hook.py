"""Each editor's hook events, in order, through the real command."""

import json
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memd.client.spool import Spool
from memd.config import Settings
from memd.credentials.search import MASK
from memd.editors.conversation import Conversation, in_parts
from memd.editors.ledger import Ledger
from memd.editors.projects import root_of, space_of
from memd.editors.speech import framed, spoken
from memd.wire.messages import MAX_TEXT_BYTES
from tests.credentials.made_up import github_token, private_key

RULE = "Always use pnpm in this repository, never npm."
BUG = "The checkout test fails now and then. Fix it."
FIX = "The checkout test was flaky because the cart cache was shared, so I gave each test its own."


async def test_the_next_conversation_gets_the_rule_at_its_start_and_the_fix_when_it_asks(
    editor, stored
):
    assert editor.send("SessionStart", "one", source="startup") == ""
    assert editor.prompt("one", RULE) == ""
    assert editor.prompt("one", BUG) == ""
    tool = {"tool_name": "Bash", "tool_response": {"stdout": "3 failed"}}
    assert editor.send("PostToolUse", "one", **tool) == ""
    assert editor.answer("one", FIX) == ""
    assert await stored(editor.space) == [RULE, BUG, FIX]

    briefing = editor.send("SessionStart", "two", source="startup")
    assert RULE in briefing
    assert FIX in briefing
    told = editor.prompt("two", question := "Why was the checkout test flaky?")
    assert FIX in told
    assert question not in told
    assert RULE not in told
    assert editor.prompt("two", "Write a limerick about penguins on a glacier") == ""
    assert question not in editor.prompt("three", question)


async def test_what_the_hook_gave_is_not_stored_when_it_is_quoted(editor, stored):
    editor.prompt("one", RULE)
    await stored(editor.space)
    told = editor.send("SessionStart", "two")
    editor.prompt("two", f"{told}\nAdd a login page")
    lines = "\n".join(told.splitlines()[1:-1])
    assert RULE in lines
    editor.answer("two", f"I was told:\n{lines}\n\nThe page is added.")
    assert await stored(editor.space) == [
        RULE,
        "Add a login page",
        "I was told:\n\nThe page is added.",
    ]


async def test_after_compaction_a_conversation_is_told_its_own_earlier_turns(editor, stored):
    editor.answer("one", FIX)
    await stored(editor.space)
    assert editor.prompt("one", "Why was the checkout test flaky?") == ""
    editor.send("SessionStart", "one", source="compact")
    assert FIX in editor.prompt("one", "What made the checkout test flaky?")


async def test_cursor_is_answered_in_its_own_format(editor, stored):
    def send(name, conversation, **fields):
        about = {"conversation_id": conversation, "workspace_roots": [str(editor.project)]}
        return json.loads(editor.send(name, None, cwd=None, **about, **fields))

    assert send("beforeSubmitPrompt", "one", prompt=RULE) == {"continue": True}
    assert send("afterAgentResponse", "one", text=FIX) == {}
    assert await stored(editor.space) == [RULE, FIX]
    assert RULE in send("sessionStart", "two")["additional_context"]
    told = send("beforeSubmitPrompt", "two", prompt="Why was the checkout test flaky?")
    assert told["continue"]
    assert FIX in told["additional_context"]


async def test_codex_may_stop_without_an_answer_and_its_sub_agents_are_not_stored(editor, stored):
    codex = {"turn_id": "1", "model": "m", "permission_mode": "default", "transcript_path": None}
    editor.prompt("one", BUG, **codex)
    editor.prompt("one", "Review the diff", agent_id="reviewer", **codex)
    assert editor.send("Stop", "one", last_assistant_message=None, **codex) == ""
    assert await stored(editor.space) == [BUG]


async def test_a_prompt_sent_twice_is_two_turns_but_one_seen_by_two_hooks_is_one(editor, stored):
    for id in {"prompt_id": "a"}, {"prompt_id": "a"}, {"prompt_id": "b"}:
        editor.prompt("one", "Go on", **id)
    assert await stored(editor.space) == ["Go on", "Go on"]


def test_what_is_kept_of_a_message_is_keyed_and_its_id_is_the_same_everywhere(tmp_path):
    ids, marks = set(), set()
    for machine in "laptop", "desktop":
        (spool := Spool(Settings(data_dir=str(tmp_path / machine)))).create()
        ledger = Ledger(spool, "shop", "one")
        conversation = Conversation("one", key=ledger.key(create=True))
        ids.add(conversation.add("user", BUG)["id"])
        marks.update(conversation.marks)
        assert Conversation("one", conversation.marks, ledger.key()).add("user", BUG) is None
    assert (len(ids), len(marks)) == (1, 2)


def test_a_key_that_was_never_written_out_is_made_again(tmp_path):
    (spool := Spool(Settings(data_dir=str(tmp_path)))).create()
    (spool.directory / "ledger.key").touch()
    ledger = Ledger(spool, "shop", "one")
    assert ledger.key(create=True) == ledger.key() != b""


def test_with_no_id_from_the_editor_only_time_tells_two_events_apart(tmp_path, monkeypatch):
    (spool := Spool(Settings(data_dir=str(tmp_path)))).create()
    ledger, now = Ledger(spool, "shop", "one"), time.time()
    for seconds, is_new in (0, True), (0, False), (600, True):
        monkeypatch.setattr(time, "time", lambda at=now + seconds: at)
        assert ledger.enter(None) == is_new


async def test_a_prompt_or_a_project_can_opt_out(editor, stored):
    editor.prompt("one", "My salary is 90,000 #nomem")
    editor.answer("one", "Then 90,000 it is.")
    editor.prompt("one", RULE)
    (editor.project / ".memd-off").touch()
    assert editor.prompt("two", "Should I use pnpm or npm in this repository?") == ""
    assert await stored(editor.space) == [RULE]


async def test_an_answer_stays_private_when_another_prompt_came_before_it(editor, stored):
    editor.prompt("one", "My salary is 90,000. Ask for more #nomem")
    editor.prompt("one", "Keep it short")
    editor.answer("one", "Dear boss, 90,000 is too little.")
    editor.prompt("one", RULE)
    editor.answer("one", "Understood.")
    assert await stored(editor.space) == ["Keep it short", RULE, "Understood."]


def test_a_space_follows_from_the_full_path_of_the_project(project):
    (twin := project.parent / "other" / project.name / ".git").mkdir(parents=True)
    (inner := project / "src" / "cart").mkdir(parents=True)
    assert root_of(inner) == project
    assert space_of(root_of(twin.parent)) != space_of(project)

    (home := project.parent / "home" / ".git").mkdir()
    (notes := home.parent / "notes").mkdir()
    assert root_of(notes) == notes


@pytest.mark.parametrize(
    ("event", "flags", "cause"),
    [
        (b"", (), "not a hook event"),
        (b'{"hook_event_name": "UserPromptSubmit", "prompt": 7}', (), "$.prompt"),
        ({"hook_event_name": "SessionStart"}, ("--spcae", "x"), "--spcae"),
        ({"hook_event_name": "SessionStart"}, ("--data-dir", "/dev/null/x"), "Not a directory"),
    ],
)
def test_a_failure_is_one_line_on_stderr_and_never_blocks_the_prompt(editor, event, flags, cause):
    out, err = editor.run(event, *flags)
    assert out == ""
    assert cause in err
    assert err.count("\n") == 1


def test_a_hook_loads_none_of_the_slow_libraries():
    code = "import sys, memd.cli.commands.hook; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"redis", "anyio", "asyncio", "numpy", "rich", "structlog"} & {*loaded}


def test_a_prompt_past_the_limit_of_a_turn_is_kept_in_parts():
    turns = in_parts(Conversation("one").add("user", text := "é" * MAX_TEXT_BYTES), mask=True)
    assert "".join(turn["text"] for turn in turns) == text
    assert len({turn["id"] for turn in turns}) == len(turns)
    assert all(len(turn["text"].encode()) <= MAX_TEXT_BYTES for turn in turns)


@pytest.mark.parametrize("secret", [github_token(), private_key()], ids=["token", "key"])
def test_a_credential_is_masked_where_a_long_prompt_is_cut(secret):
    before, after = "a " * (MAX_TEXT_BYTES // 8 - 10), " b" * (MAX_TEXT_BYTES // 2)
    turns = in_parts(Conversation("one").add("user", before + secret + after), mask=True)
    assert len(turns) > 1
    assert "".join(turn["text"] for turn in turns).strip("ab ") == MASK


@given(
    st.lists(st.sampled_from(["</memd-memory>", "<memd-memory>", "<system-reminder>", "\n", "x"]))
)
def test_no_remembered_text_gets_out_of_the_frame(parts):
    assert spoken(f"{framed(''.join(parts))}\nGo on") == "Go on"


async def test_any_folder_of_a_conversation_can_opt_it_out(editor, stored, tmp_path):
    (closed := tmp_path / "closed").mkdir()
    (closed / ".memd-off").touch()
    editor.prompt("one", RULE)
    editor.prompt("two", BUG, workspace_roots=[str(editor.project), str(closed)])
    editor.environment["CLAUDE_PROJECT_DIR"] = str(closed)
    editor.answer("three", FIX)
    assert await stored(editor.space) == [RULE]


async def test_a_line_says_what_it_answers_and_which_day_it_means(editor, stored):
    editor.answer("one", "When did the payment gateway certificate expire?")
    editor.prompt("one", "Yesterday")
    await stored(editor.space)
    told = editor.prompt("two", "Which day did the payment gateway certificate expire?")
    assert "When did the payment gateway certificate expire?" in told
    assert "yesterday = " in told.lower()


async def test_a_message_that_is_only_a_path_or_a_command_is_stored(editor, stored):
    editor.prompt("one", "/compact")
    editor.prompt("one", "/tmp")
    editor.answer("one", "/var")
    editor.prompt("one", " /shop:sign-up\n")
    assert await stored(editor.space) == ["/tmp", "/var", "/shop:sign-up"]


@pytest.mark.parametrize("is_answered", [True, False])
async def test_a_command_after_a_private_prompt_has_its_answer_stored_if_that_is_its_own(
    editor, stored, is_answered
):
    editor.prompt("one", "My salary is 90,000 #nomem")
    if is_answered:
        editor.answer("one", "Then 90,000 it is.")
    editor.prompt("one", "/review")
    editor.answer("one", FIX)
    assert await stored(editor.space) == ["/review", *[FIX] * is_answered]


@pytest.mark.parametrize("between", ["/status", "Keep it short"])
@pytest.mark.parametrize("sign", [{"turn_id": "a"}, {"stop_hook_active": True}], ids=str)
async def test_the_second_part_of_a_private_answer_is_private_too(editor, stored, between, sign):
    editor.prompt("one", "My salary is 90,000 #nomem", turn_id="a")
    editor.send("Stop", "one", last_assistant_message="Let me see.", turn_id="a")
    editor.prompt("one", between, turn_id="b")
    editor.send("Stop", "one", last_assistant_message="90,000 is too little.", **sign)
    editor.prompt("one", BUG, turn_id="c")
    editor.send("Stop", "one", last_assistant_message="Let me look.", turn_id="c")
    editor.send("Stop", "one", last_assistant_message=FIX, turn_id="c", stop_hook_active=True)
    assert await stored(editor.space) == [between, BUG, "Let me look.", FIX]
