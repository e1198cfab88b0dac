import inspect
import json
import os
from importlib import import_module

import pytest

import memd
from memd.client.opening import open_memory

os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}

QUESTION, ANSWER, SAVED = "Where do I live?", "In Lisbon.", "Ana wants short answers"


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


async def texts(memory, space):
    page = await memory.list(space=space, of="turns", k=200)
    return [turn.text for turn in reversed(page.items)]


async def test_only_what_was_said_is_recorded(memory, space):
    messages = [
        {"role": "system", "content": "Be brief"},
        {"role": "developer", "content": "Be kind"},
        user([{"type": "text", "text": "I moved"}, {"type": "image_url"}]) | {"name": "Ana"},
        assistant(None) | {"tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "sunny"},
        {"type": "function_call_output", "output": "sunny"},
        assistant([{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Where to?"}]),
        user([{"type": "tool_result", "content": [{"type": "text", "text": "sunny"}]}]),
        user([{"type": "input_text", "text": "Lisbon"}, {"type": "input_text", "text": "In May"}]),
    ]
    assert await memory.bind(space, "s1", "travel").record(messages) == 3
    turns = (await memory.window("s1", space=space)).turns
    assert [(turn.role, turn.speaker, turn.agent, turn.text) for turn in turns] == [
        ("user", "Ana", "travel", "I moved"),
        ("assistant", None, "travel", "Where to?"),
        ("user", None, "travel", "Lisbon\n\nIn May"),
    ]


@pytest.mark.parametrize("wrong", ["I moved", user("I moved"), [user("a"), {"text": "b"}]])
async def test_what_is_not_a_list_of_messages_is_refused_whole(memory, space, wrong):
    with pytest.raises(memd.Invalid, match="list of messages"):
        await memory.bind(space).record(wrong)
    assert await texts(memory, space) == []


@pytest.mark.parametrize("rebinding", [False, True])
@pytest.mark.parametrize("whole_history", [False, True])
async def test_each_message_is_stored_once(memory, space, rebinding, whole_history):
    chat, history = memory.bind(space, "s1"), []
    for text in ("The door is open", "The door is closed", "The door is open"):
        chat = memory.bind(space, "s1") if rebinding else chat
        history += [user(text), assistant("Noted")]
        await chat.tools()[0](SAVED)
        assert await chat.record(history if whole_history else history[-2:]) == 2
    stored = [text for text in await texts(memory, space) if text != SAVED]
    assert stored == [message["content"] for message in history]


async def test_history_sent_again_does_not_bring_back_a_forgotten_turn(memory, space):
    chat, history = memory.bind(space, "s1"), [user("My PIN is 4711"), assistant("Noted")]
    await chat.record(history)
    await memory.forget(space=space, session="s1")
    await chat.record([*history, user("Thanks")])
    assert await texts(memory, space) == ["Thanks"]


async def test_recording_needs_no_worker(settings, space):
    async with open_memory(settings) as memory:
        assert await memory.bind(space).record([user("I like tea")]) == 1
        assert await memory.transport.redis.call("XLEN", memory.transport.keys.events) == 1


async def test_context_has_this_session_and_the_other_spaces(memory, space):
    await memory.publish("Lisbon has yellow trams", space=f"{space}-guide")
    chat = memory.bind(space, "s1", also=[f"{space}-guide"])
    await chat.record([user("I moved to Lisbon")])
    for query in (None, "Lisbon", "é" * 40_000 + " Lisbon"):
        context = await chat.context(query)
        assert "I moved to Lisbon" in context and "yellow trams" in context
    context = await chat.context("Lisbon", skip_window=True)
    assert "I moved to Lisbon" not in context and "yellow trams" in context


def test_the_blocking_binding_has_the_same_methods_and_tools(address, space):
    with memd.blocking.connect(**address, timeout=30) as memory:
        chat = memory.bind(space, "s1")
        remember, recall, list_, forget = chat.tools()
        assert not inspect.iscoroutinefunction(inspect.unwrap(remember))
        assert list(inspect.signature(remember).parameters) == [
            "text",
            "key",
            "pin",
            "kind",
            "replaces",
        ]
        assert remember.__doc__.startswith("Save")

        chat.record([user(f"Box {number} holds {number} pears") for number in range(20)])
        [id] = json.loads(remember("Ana likes tea"))["remembered"]
        assert "tea" in chat.context("drinks") and "tea" in recall()
        lines = map(json.loads, recall(query="What does Ana like?").splitlines())
        assert next(line["id"] for line in lines if "profile" not in line) == id
        assert forget(id) == "Forgotten." != forget(id)
        *first, more = list_().splitlines()
        assert len({*first, *list_(json.loads(more)["next"]).splitlines()}) == 20


def scripted_openai_agents(seen):
    testing = pytest.importorskip("agents.testing")

    def conclude(call):
        seen[:] = call.system_instructions, str(call.input[-1])
        return [testing.assistant_message(ANSWER)]

    steps = [
        [testing.function_call("remember", {"text": SAVED}, call_id="1")],
        [testing.function_call("recall", {"query": "pets"}, call_id="2")],
    ]
    return testing.ScriptedModel([*steps, testing.ModelStep.respond(conclude)])


def scripted_pydantic_ai(seen):
    ai = pytest.importorskip("pydantic_ai")
    parts = [
        ai.ToolCallPart("remember", {"text": SAVED}),
        ai.ToolCallPart("recall", {"query": "pets"}),
        ai.TextPart(ANSWER),
    ]

    def respond(messages, info):
        seen[:] = info.instructions, str(messages[-1].parts)
        return ai.ModelResponse([parts.pop(0)])

    return import_module("pydantic_ai.models.function").FunctionModel(respond)


def scripted_langgraph(seen):
    pytest.importorskip("langgraph")
    from langchain_core.language_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.utils.function_calling import convert_to_openai_tool

    class Scripted(FakeMessagesListChatModel):
        def bind_tools(self, tools):
            assert all(convert_to_openai_tool(tool)["function"]["description"] for tool in tools)
            return self

        def _generate(self, messages, *arguments, **options):
            seen[:] = messages[0].text, messages[-1].text
            return super()._generate(messages, *arguments, **options)

    calls = [("remember", {"text": SAVED}), ("recall", {"query": "pets"})]
    steps = [AIMessage("", tool_calls=[{"name": n, "args": a, "id": n}]) for n, a in calls]
    return Scripted(responses=[*steps, AIMessage(ANSWER)])


@pytest.mark.parametrize("framework", ["openai_agents", "pydantic_ai", "langgraph"])
async def test_each_example_runs_on_its_framework(memory, space, framework):
    seen = []
    model = globals()[f"scripted_{framework}"](seen)
    example = import_module(f"examples.frameworks.with_{framework}")
    before = ["I moved to Lisbon", "My cat is called Miso"]
    for text in before:
        await memory.publish(text, space=space)

    assert await example.answer(memory, model, space, QUESTION) == ANSWER
    instructions, tool_result = seen
    assert "I moved to Lisbon" in instructions and "Miso" in tool_result
    assert await texts(memory, space) == [*before, SAVED, QUESTION, ANSWER]


async def test_a_new_binding_does_not_record_a_forgotten_message_again(memory, space):
    texts = ["Hello there", "Hi, how can I help?", "My PIN is 4321", "Noted", "What is the time?"]
    history = [{"role": "user", "content": text} for text in texts]
    await memory.bind(space, "s").record(history[:4])
    pin = (await memory.recall("PIN", space=space)).notes[0]
    await memory.forget(space=space, note=pin.id)
    assert await memory.bind(space, "s").record(history) == 1


async def test_a_records_time_and_metadata_go_on_its_new_turns(memory, space):
    chat, history = memory.bind(space, "s1"), [user("My kettle leaks"), assistant("I am sorry")]
    await chat.record(history[:1], at="2025-03-01T10:00:00Z", meta={"ticket": 1})
    assert await chat.record(history, at="2025-03-02T10:00:00Z", meta={"ticket": 2}) == 1
    turns = (await memory.window("s1", space=space)).turns
    assert [(turn.at.day, turn.meta) for turn in turns] == [(1, {"ticket": 1}), (2, {"ticket": 2})]


async def test_a_tool_result_is_stored_once_and_stays_forgotten(memory, space):
    chat, result = memory.bind(space, "s1"), {"role": "tool", "name": "track", "content": "Lost"}
    history = [user("Where is my parcel?"), result, assistant("It is lost")]
    assert [await chat.record(history, tool_results=True) for _ in range(2)] == [3, 0]
    turn = (await memory.window("s1", space=space)).turns[1]
    assert (turn.role, turn.text, turn.meta) == ("tool", "Lost", {"tool_result": "track"})
    await memory.forget(space=space, turn=turn.id)
    assert await chat.record([*history, user("Oh no")], tool_results=True) == 1
    assert "Lost" not in await texts(memory, space)
