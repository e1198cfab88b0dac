"""Reading the frameworks' own message objects, and the same after a trip through JSON."""

import json
from itertools import pairwise
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

import memd
from memd.client.agent.frameworks import Said
from memd.client.agent.frameworks import read_messages as read_with_ids

ASKED, ANSWERED = "What is my dose?", "Your dose is 5 mg, twice a day."
EXCHANGE = [Said("user", None, ASKED), Said("assistant", None, ANSWERED)]
CITATION = {"type": "char_location", "cited_text": "5 mg", "document_index": 0}
CITED = [
    {"type": "text", "text": "Your dose is "},
    {"type": "text", "text": "5 mg", "citations": [CITATION]},
    {"type": "text", "text": ", twice a day.", "citations": None},
]
WITH_RESULT = [EXCHANGE[0], Said("tool", "look", "500 mg"), EXCHANGE[1]]


def read_messages(messages, **options):
    return [said._replace(id=None) for said in read_with_ids(messages, **options)]


@pytest.fixture
def lc():
    return pytest.importorskip("langchain_core.messages")


def test_langchain_messages_are_read_in_each_of_their_forms(lc):
    from langchain_core.load import dumpd

    history = [
        lc.SystemMessage("Be brief"),
        lc.HumanMessage(ASKED),
        lc.AIMessage("", tool_calls=[{"name": "look", "args": {}, "id": "1"}]),
        lc.ToolMessage("500 mg", tool_call_id="1"),
        lc.AIMessageChunk("Your dose is ") + lc.AIMessageChunk("5 mg, twice a day."),
    ]
    assert read_messages(history) == EXCHANGE
    assert read_messages(lc.messages_to_dict(history)) == EXCHANGE
    assert read_messages(lc.convert_to_openai_messages(history)) == EXCHANGE
    assert read_messages(map(dumpd, history)) == EXCHANGE
    assert read_messages(message.model_dump() for message in history) == EXCHANGE
    assert read_messages([lc.ChatMessage(ASKED, role="user"), ("ai", ANSWERED)]) == EXCHANGE


def test_pairs_are_messages():
    pairs = [("system", "Be brief"), ("user", ASKED), ("assistant", CITED)]
    assert read_messages(pairs) == read_messages(json.loads(json.dumps(pairs))) == EXCHANGE


@given(st.lists(st.integers(0, len(ANSWERED))))
def test_a_streamed_message_is_whole_wherever_it_was_cut(cuts):
    lc = pytest.importorskip("langchain_core.messages")
    ends = [0, *sorted(cuts), len(ANSWERED)]
    chunks = [lc.AIMessageChunk(ANSWERED[a:b], id="m") for a, b in pairwise(ends)]
    assert read_messages([lc.HumanMessageChunk(ASKED), *chunks]) == EXCHANGE


def test_two_streamed_messages_stay_two(lc):
    by_id = [lc.AIMessageChunk("One", id="a"), lc.AIMessageChunk("Two", id="b")]
    by_end = [lc.AIMessageChunk("One", chunk_position="last"), lc.AIMessageChunk("Two")]
    for chunks in by_id, by_end:
        assert [said.text for said in read_messages(chunks)] == ["One", "Two"]


def test_citations_do_not_cut_a_sentence(lc):
    search = [{"type": "server_tool_use"}, {"type": "web_search_tool_result", "content": []}]
    content = [{"type": "text", "text": "Let me look."}, *search, *CITED]
    [said] = read_messages([{"role": "assistant", "type": "message", "content": content}])
    assert said.text == f"Let me look.\n\n{ANSWERED}"

    message = lc.AIMessage(CITED, response_metadata={"model_provider": "anthropic"})
    for each in message, lc.AIMessage(content_blocks=message.content_blocks):
        assert read_messages([each]) == EXCHANGE[1:]


def test_openai_refusals_and_transcripts_are_what_the_assistant_said():
    from openai.types.chat import ChatCompletionMessage

    audio = {"id": "1", "data": "", "expires_at": 0, "transcript": ANSWERED}
    for message in (
        ChatCompletionMessage(role="assistant", refusal=ANSWERED),
        ChatCompletionMessage(role="assistant", audio=audio),
        {"role": "assistant", "content": [{"type": "refusal", "refusal": ANSWERED}]},
    ):
        assert read_messages([message]) == EXCHANGE[1:]


def test_every_type_of_openai_item_is_known():
    from openai.types.responses import ResponseInputItem, ResponseOutputItem

    kinds = {
        kind
        for union in (ResponseInputItem, ResponseOutputItem)
        for item in get_args(get_args(union)[0])
        for kind in get_args(item.model_fields["type"].annotation)
        if isinstance(kind, str) and kind != "message"
    }
    assert len(kinds) > 20 and read_messages({"type": kind} for kind in kinds) == []


async def test_a_run_of_the_openai_agents_sdk_is_read():
    agents = pytest.importorskip("agents")
    from agents import testing

    def look() -> str:
        """Look up the dose."""
        return "500 mg"

    steps = [
        [testing.function_call("look", {}, call_id="1")],
        [testing.assistant_message(ANSWERED)],
    ]
    tools = [agents.function_tool(look)]
    agent = agents.Agent("doctor", model=testing.ScriptedModel(steps), tools=tools)
    result = await agents.Runner.run(
        agent, ASKED, run_config=agents.RunConfig(tracing_disabled=True)
    )
    assert read_messages(result.to_input_list()) == EXCHANGE
    assert read_messages(result.new_items) == EXCHANGE[1:]
    assert read_messages(result.to_input_list(), tool_results=True) == WITH_RESULT
    assert read_messages(result.new_items, tool_results=True) == WITH_RESULT[1:]


async def test_a_run_of_pydantic_ai_is_read():
    ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.function import FunctionModel

    def look() -> str:
        return "500 mg"

    steps = [[ai.ToolCallPart("look", {})], [ai.ThinkingPart("Hm"), ai.TextPart(ANSWERED)]]
    model = FunctionModel(lambda messages, info: ai.ModelResponse(steps.pop(0)))
    agent = ai.Agent(model, system_prompt="Be brief", instructions="Be kind", tools=[look])
    result = await agent.run([ASKED, ai.BinaryContent(b"x", media_type="image/png")])
    assert read_messages(result.all_messages()) == EXCHANGE
    assert read_messages(json.loads(result.all_messages_json())) == EXCHANGE
    assert read_messages(result.all_messages(), tool_results=True) == WITH_RESULT


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "customer", "content": "Hi"}, "unknown role or type 'customer'"),
        ({"type": "UserMessage", "content": "Hi"}, "unknown role or type 'UserMessage'"),
        ({"role": "user", "parts": [{"text": "Hi"}]}, "no `content`"),
        ({"role": "user", "text": "Hi"}, "no `content`"),
        ({"role": "user", "content": [{"text": "Hi"}]}, "dict with no `type`"),
        ({"role": "user", "content": [{"type": "markdown"}]}, "unknown type of content 'markdown'"),
        ({"role": "user", "content": [{"type": "text", "value": "Hi"}]}, "no `text`"),
        ({"role": "user", "content": 42}, "int with no `type`"),
        (("user", "Hi", "there"), "tuple with no `role`"),
        (None, "NoneType with no `role`"),
    ],
)
def test_a_shape_that_is_not_known_is_refused_by_name(message, cause):
    with pytest.raises(memd.Invalid, match=f"index 1 .*{cause}"):
        read_messages([("user", "Hello"), message])


@pytest.mark.parametrize(("tool", "expected"), [("look", WITH_RESULT), ("recall", EXCHANGE)])
def test_tool_results_are_kept_when_asked_but_never_memorys_own(lc, tool, expected):
    parts = [{"type": "text", "text": "500 mg"}, {"type": "image", "source": {"data": "AAAA"}}]
    called = {"id": "1", "type": "function", "function": {"name": tool, "arguments": "{}"}}
    for call, result in [
        (
            {"role": "assistant", "tool_calls": [called]},
            {"role": "tool", "tool_call_id": "1", "content": "500 mg"},
        ),
        (
            ("assistant", [{"type": "tool_use", "id": "1", "name": tool, "input": {}}]),
            ("user", [{"type": "tool_result", "tool_use_id": "1", "content": parts}]),
        ),
        (
            lc.AIMessage("", tool_calls=[{"name": tool, "args": {}, "id": "1"}]),
            lc.ToolMessage("500 mg", tool_call_id="1"),
        ),
    ]:
        history = [("user", ASKED), call, result, ("assistant", ANSWERED)]
        assert read_messages(history, tool_results=True) == expected


def test_a_tool_result_that_is_not_text_is_kept_as_json():
    result = {"role": "tool", "content": [{"dose": 500, "unit": "µg"}]}
    assert read_messages([result], tool_results=True) == [
        Said("tool", None, '[{"dose": 500, "unit": "µg"}]')
    ]
