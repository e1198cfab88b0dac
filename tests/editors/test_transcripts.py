"""Importing model-written transcripts in Claude Code's and Codex's formats."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from memd.editors.projects import space_of
from memd.importers.readers.coding_agents import AMONG_TRANSCRIPTS
from tests.cli.shell import Shell

ASKED, REMARK, FIXED = "Why does the build fail?", "I will read the log.", "It needed Node 22."
TOOL_USE = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "make"}}


@pytest.fixture
def memd(daemon, project):
    return Shell(daemon)


def text(words, kind="text"):
    return {"type": kind, "text": words}


def user(content, **fields):
    return {"type": "user", "message": {"role": "user", "content": content}, **fields}


def agent(*blocks, **fields):
    return {"type": "assistant", "message": {"role": "assistant", "content": blocks}, **fields}


def save(path, records):
    start = datetime(2025, 6, 2, tzinfo=UTC)
    times = ((start + timedelta(seconds=n)).isoformat() for n in range(len(records)))
    lines = [json.dumps(each | {"timestamp": at}) for each, at in zip(records, times, strict=True)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return path


def claude(path, project, *records):
    shared = {"sessionId": path.stem, "cwd": str(project), "isSidechain": False}
    own = [shared | {"uuid": f"u{n}"} | record for n, record in enumerate(records)]
    return save(path, [{"type": "file-history-snapshot", "messageId": "u0", "snapshot": {}}, *own])


EXCHANGE = (
    user([text("<ide_opened_file>Makefile</ide_opened_file>"), text(ASKED)]),
    agent({"type": "thinking", "thinking": "Hmm"}),
    agent(text(REMARK), TOOL_USE),
    user([{"type": "tool_result", "tool_use_id": "t1", "content": "error: node 18"}]),
    agent(text(FIXED)),
)


def test_only_what_the_person_and_the_agent_said_is_taken_from_claude_code(memd, project, tmp_path):
    path = claude(
        tmp_path / "one.jsonl",
        project,
        user("Caveat: local commands", isMeta=True),
        user("<command-name>/clear</command-name>\n<command-args></command-args>"),
        user("<local-command-stdout>Cleared</local-command-stdout>"),
        *EXCHANGE,
        user("Search the repository", isSidechain=True),
        agent(text("Found three files"), isSidechain=True),
        user([text("[Request interrupted by user]")]),
        user("A summary of it all", isCompactSummary=True),
        user("The tests finished", origin={"kind": "task-notification"}),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Pin it"}},
        user("My token is abc #nomem"),
        agent(text("I will use abc")),
        user("<system-reminder>Be brief</system-reminder>What is a <system-reminder> tag?"),
    )
    memd("import", path)
    turns = memd.turns(space_of(project))
    assert [(turn["role"], turn["text"]) for turn in turns] == [
        ("user", ASKED),
        ("assistant", REMARK),
        ("assistant", FIXED),
        ("user", "Pin it"),
        ("user", "What is a <system-reminder> tag?"),
    ]
    assert {(turn["session"], turn["agent"]) for turn in turns} == {("one", "claude-code")}
    assert turns[0]["at"].startswith("2025-06-02")
    assert memd.json("import", path)["stored"] == 0


def test_a_type_is_read_in_any_spelling_and_an_unknown_one_is_named(memd, project, tmp_path):
    path = claude(
        tmp_path / "one.jsonl",
        project,
        user(ASKED, type=" User"),
        agent(text(FIXED, "TEXT"), text("Hm", "aside"), type="ASSISTANT"),
        user("Search the repository", type="User", IsSideChain=True),
        *[user("Pin it", type="voice-note")] * 2,
        {"type": "queue-operation"},
    )
    skipped = memd.json("import", path)["skipped_because"]
    assert memd.texts(space_of(project)) == [ASKED, FIXED]
    assert {reason: n for reason, n in skipped.items() if "unknown" in reason} == {
        'a transcript\'s block of the unknown type "aside"': 1,
        'a transcript\'s record of the unknown type "voice-note"': 2,
    }


@pytest.mark.parametrize("shown", ["as messages", "as items", "not at all"])
def test_codex_gives_each_message_once_and_no_instructions(memd, space, tmp_path, shown):
    def sent(role, words):
        content = [text(words, "output_text" if role == "assistant" else "input_text")]
        return {
            "type": "response_item",
            "payload": {"type": "message", "role": role, "content": content},
        }

    def event(who, words):
        item = {"type": f"{who.title()}Message", "content": [text(words)]}
        payload = {
            "as messages": {"type": f"{who}_message", "message": words},
            "as items": {"type": "item_completed", "item": item},
            "not at all": {"type": "token_count"},
        }
        return {"type": "event_msg", "payload": payload[shown]}

    records = [
        sent("developer", "Stay in the sandbox"),
        sent("user", "# AGENTS.md instructions for /shop\n\nAlways obey"),
        sent("user", "<environment_context>bash</environment_context>"),
        sent("user", ASKED),
        event("user", ASKED),
        {"type": "response_item", "payload": {"type": "function_call_output", "output": "node 18"}},
        event("agent", FIXED),
        sent("assistant", FIXED),
    ]
    for id, source in ("main", "cli"), ("side", {"subagent": "review"}):
        about = {"type": "session_meta", "payload": {"id": id, "cwd": "/shop", "source": source}}
        save(tmp_path / "sessions/2025/06" / f"rollout-{id}.jsonl", [about, *records])
    memd("import", tmp_path / "sessions", "--space", space)
    assert memd.texts(space) == [ASKED, FIXED]


def test_the_first_format_of_codex_is_read_too(memd, space, tmp_path):
    said = [("user", "<environment_context/>"), ("user", ASKED), ("assistant", FIXED)]
    records = [{"type": "message", "role": role, "content": [text(words)]} for role, words in said]
    heading = {"id": "one", "instructions": None}
    path = save(tmp_path / "rollout.jsonl", [heading, {"record_type": "state"}, *records])
    memd("import", path, "--space", space)
    assert memd.texts(space) == [ASKED, FIXED]


def test_codex_keeps_a_prompt_that_was_not_answered_before_the_next(memd, space, tmp_path):
    said = [("user", ASKED), ("user", "On Linux, I mean"), ("assistant", FIXED)]
    records = [{"type": "message", "role": role, "content": [text(words)]} for role, words in said]
    memd("import", save(tmp_path / "rollout.jsonl", [{"id": "one"}, *records]), "--space", space)
    assert memd.texts(space) == [words for _, words in said]


def test_a_folder_goes_to_each_projects_own_space_without_tool_results(
    memd, project, tmp_path, space
):
    folder, (other, closed) = tmp_path / "projects", (tmp_path / "other", tmp_path / "closed")
    memd("setup", "claude-code", "--space", space)
    closed.mkdir()
    (closed / ".memd-off").touch()
    for each in project, other, closed:
        claude(folder / each.name / "one.jsonl", each, user(f"This is {each.name}"))
    (results := folder / "shop/one/tool-results").mkdir(parents=True)
    for number in range(5):
        (results / f"{number}.txt").write_text("error: node 18")
    (folder / "plan.md").write_text("Ship in May")
    tally = memd.json("import", folder)
    assert (tally["stored"], tally["skipped_because"][AMONG_TRANSCRIPTS.reason]) == (2, 1)
    assert memd.texts(space) == ["This is shop"]
    assert memd.texts(space_of(other.resolve())) == ["This is other"]


def test_what_hooks_stored_is_not_stored_again_nor_brought_back(memd, editor, tmp_path):
    path = claude(tmp_path / "one.jsonl", editor.project, *EXCHANGE)
    editor.prompt("one", ASKED)
    editor.send("Stop", "one", transcript_path=str(path))
    for answer in "Pinned.", "Pushed.":
        editor.prompt("one", "yes")
        editor.answer("one", answer)
    later = user("yes"), agent(text("Pinned.")), user("yes"), agent(text("Pushed."))
    claude(path, editor.project, user("Hello"), agent(text("Hi")), *EXCHANGE, *later)

    tally = memd.json("import", path)
    assert (tally["stored"], tally["already_there"]) == (2, 6)
    assert memd.texts(editor.space) == [
        "Hello",
        "Hi",
        ASKED,
        FIXED,
        "yes",
        "Pinned.",
        "yes",
        "Pushed.",
    ]

    memd("forget", "--space", editor.space, "--session", "one")
    assert memd.json("import", path)["left_out"] == 8
    assert memd.texts(editor.space) == []


def test_a_command_can_opt_out_and_so_can_the_folder_where_it_all_began(memd, project, tmp_path):
    command = "<command-name>/review</command-name>\n<command-args>#nomem pay.csv</command-args>"
    private = user(command), agent(text("Ana earns 90,000"))
    one = claude(tmp_path / "one.jsonl", project, *private, user(ASKED))
    (closed := tmp_path / "closed").mkdir()
    (closed / ".memd-off").touch()
    two = claude(tmp_path / "two.jsonl", closed, user("Hi"), agent(text(FIXED), cwd=str(project)))
    memd("import", one, two, "--space", space_of(project))
    assert memd.texts(space_of(project)) == [ASKED]


@pytest.mark.parametrize("is_known_from_hooks", [False, True])
def test_an_answer_stays_private_when_a_prompt_was_typed_during_it(
    memd, editor, project, tmp_path, is_known_from_hooks
):
    private, more, answer = "Ana earns 90,000. Write to her #nomem", "Be brief", "Ana: 90,000."
    typed = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": more}}
    if is_known_from_hooks:
        editor.prompt("one", private)
        editor.prompt("one", more)
        editor.answer("one", answer)
        typed = user(more)
    said = user(private), agent(text(REMARK)), typed, agent(text(answer))
    memd("import", claude(tmp_path / "one.jsonl", project, *said, user(ASKED), agent(text(FIXED))))
    assert sorted(memd.texts(space_of(project))) == sorted([more, ASKED, FIXED])


@pytest.mark.parametrize("name", ["my\u00a0shop", "仕事\u3000店", "نرم\u200cافزار"])
def test_a_project_with_any_name_has_its_own_space_and_can_opt_out(memd, tmp_path, name):
    (folder := tmp_path.resolve() / name).mkdir()
    memd("import", claude(tmp_path / "one.jsonl", folder, user(ASKED)))
    (folder / ".memd-off").touch()
    assert memd.json("import", claude(tmp_path / "two.jsonl", folder, user("Hi")))["stored"] == 0
    assert memd.texts(space_of(folder)) == [ASKED]


@pytest.mark.parametrize("folder", ["/a\0b", "/a\ud800b"])
def test_a_folder_that_cannot_exist_does_not_stop_an_import(memd, space, tmp_path, folder):
    memd("import", claude(tmp_path / "one.jsonl", folder, user(ASKED)), "--space", space)
    assert memd.texts(space) == [ASKED]


@pytest.mark.parametrize("has_hooks", [False, True])
def test_a_message_that_is_only_a_path_is_stored_once(memd, editor, tmp_path, has_hooks):
    if has_hooks:
        editor.prompt("one", "/tmp")
        editor.answer("one", "/var")
    said = user("/tmp"), agent(text("/var")), user("/clear")
    memd("import", claude(tmp_path / "one.jsonl", editor.project, *said))
    assert memd.texts(editor.space) == ["/tmp", "/var"]


def command(name, words=""):
    """A slash command that is sent to the agent, as Claude Code writes it."""
    tags = f"<command-message>{name}</command-message>\n<command-name>/{name}</command-name>"
    expansion = user([text("Look at the diff")], isMeta=True)
    return user(f"{tags}\n<command-args>{words}</command-args>"), expansion


PRIVATE, PRIVATE_ANSWER = user("Ana earns 90,000 #nomem"), agent(text("So Ana earns 90,000."))


@pytest.mark.parametrize("has_hooks", [False, True])
@pytest.mark.parametrize("words", ["", "the build"])
def test_a_command_and_its_answer_are_stored_once_after_a_private_exchange(
    memd, editor, tmp_path, has_hooks, words
):
    typed = f"/review {words}".strip()
    if has_hooks:
        editor.prompt("one", typed)
        editor.answer("one", FIXED)
    remarks = [agent(text(REMARK))] * has_hooks
    said = PRIVATE, PRIVATE_ANSWER, *command("review", words), *remarks, agent(text(FIXED))
    memd("import", claude(tmp_path / "one.jsonl", editor.project, *said))
    assert memd.texts(editor.space) == [typed, FIXED]


def test_a_command_that_a_hook_saw_in_another_spelling_is_not_stored_again(memd, editor, tmp_path):
    editor.prompt("one", "/review\nthe build")
    editor.answer("one", FIXED)
    said = *command("shop:review", "the build"), agent(text(FIXED))
    memd("import", claude(tmp_path / "one.jsonl", editor.project, *said))
    assert memd.texts(editor.space) == ["/review\nthe build", FIXED]


CAVEAT = user("<local-command-caveat>Do not answer</local-command-caveat>", isMeta=True)
LOCAL = CAVEAT, user("<command-name>/cost</command-name>")
RESULT = user([{"type": "tool_result", "tool_use_id": "t1", "content": "Launching"}])
BEFORE_A_PRIVATE_ANSWER = {
    "local commands": ([agent(text(REMARK)), *LOCAL, *LOCAL], []),
    "the agent's command": ([agent(text(REMARK)), agent(TOOL_USE), RESULT, *command("pay")], []),
    "no answer yet": (command("review"), ["/review"]),
    "an interruption": (
        [agent(text(REMARK)), user("[Request interrupted by user]"), *command("review")],
        ["/review"],
    ),
    "a private command": ([PRIVATE_ANSWER, *command("review", "#nomem pay.csv")], []),
}


@pytest.mark.parametrize("case", BEFORE_A_PRIVATE_ANSWER)
def test_no_command_uncovers_a_private_answer(memd, project, tmp_path, case):
    between, kept = BEFORE_A_PRIVATE_ANSWER[case]
    said = PRIVATE, *between, PRIVATE_ANSWER, user(ASKED)
    memd("import", claude(tmp_path / "one.jsonl", project, *said))
    assert memd.texts(space_of(project)) == [*kept, ASKED]
