"""The LangGraph store: beside LangGraph's own, under a real graph, and with others writing."""

import random
import time
from dataclasses import dataclass

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore

import memd
from memd.langgraph import MemdStore

NOTES = ("users", "ana")


@pytest.fixture
def store(address, space):
    with memd.blocking.connect(**address, timeout=30) as memory:
        yield MemdStore(memory, space)


def turns(store):
    return store.memory.list(space=store.space, of="turns", k=200).items


def before_next_write(store, interfere):
    """Another client's calls, between the store's read and its write."""

    def deliver(events):
        del store.memory.deliver
        interfere(MemdStore(store.memory, store.space))
        return store.memory.deliver(events)

    store.memory.deliver = deliver


async def test_a_graph_finds_in_a_later_run_what_one_user_told_it(store):
    @dataclass
    class Context:
        user: str

    async def reply(state: MessagesState, runtime: Runtime[Context]):
        namespace, said = ("users", runtime.context.user), state["messages"][-1]
        known = await runtime.store.asearch(namespace, query=said.text, limit=1)
        await runtime.store.aput(namespace, said.id, {"text": said.text})
        return {"messages": [("ai", known[0].value["text"] if known else "Noted")]}

    builder = StateGraph(MessagesState, context_schema=Context).add_node(reply)
    graph = builder.add_edge(START, "reply").compile(store=store)

    async def say(user, text):
        state = await graph.ainvoke({"messages": [("user", text)]}, context=Context(user))
        return state["messages"][-1].text

    await say("ana", "I love pizza")
    await say("ana", "My car is a red Fiat")
    assert await say("ana", "What food do I like?") == "I love pizza"
    assert await say("an", "What food do I like?") == "Noted"


def test_random_calls_give_what_langgraphs_own_store_gives(store):
    rng, model = random.Random(1), InMemoryStore()
    namespaces = [("a",), ("a", "b"), ("ab",), ("a", "b", 'c"/,é'), ("a%", "b")]
    colours = ["red", "blue", None, ["red"], {"gte": 1}]
    filters = [None, {"n": 2}, {"n": 2.0}, {"n": {"$gt": 1, "$lte": 3}}, {"n": {"$ne": 2}}]
    filters += [{"colour": colour} for colour in colours] + [{"deep": {"n": {"$lt": 2}}}]

    def contents(found):
        return sorted((item.namespace, item.key, repr(item.value)) for item in found)

    for step in range(33):
        namespace, key, n = rng.choice(namespaces), rng.choice(["b", "", "k"]), rng.randrange(5)
        value = {"n": rng.choice([n, float(n)]), "colour": rng.choice(colours), "deep": {"n": n}}
        ops = [GetOp(namespace, key), PutOp(namespace, key, value if step % 5 else None)]
        ours, theirs = store.batch(ops)[0], model.batch(ops)[0]
        assert (ours and ours.value) == (theirs and theirs.value)
        prefix = namespace[: rng.randrange(3)]
        search = {"filter": filters[step % 11], "query": rng.choice([None, "red"]), "limit": 99}
        assert contents(store.search(prefix, **search)) == contents(model.search(prefix, **search))

    live = {item.namespace for item in model.search((), limit=99)}
    for options in ({}, {"prefix": ("a", "*")}, {"suffix": ("b",)}):
        expected = [each for each in model.list_namespaces(**options) if each in live]
        assert store.list_namespaces(**options) == expected
    assert store.list_namespaces(max_depth=1, offset=1) == [("a%",), ("ab",)]


def test_a_filter_takes_a_path_and_any_number(store):
    store.put(NOTES, "k", {"price": 10, "user": {"role": "admin"}, "a.b": True})
    for passes in ({"price": {"$lt": float("inf")}}, {"user.role": "admin"}, {"a.b": True}):
        assert len(store.search(NOTES, filter=passes)) == 1
    for fails in ({"price": float("nan")}, {"price": {"$gt": 10**100}}, {"a.b": 1}):
        assert store.search(NOTES, filter=fails) == []


def test_pages_of_a_search_hold_every_item_once_with_the_unsearched_last(store):
    store.put(NOTES, "hidden", {"text": "I keep bees"}, index=False)
    store.put(NOTES, "pet", {"text": "I keep bees", "aside": "tax return"}, index=["text"])
    store.put(NOTES, "tax", {"text": "My tax return is late"})
    pages = [store.search(NOTES, query="tax return", limit=1, offset=n) for n in range(4)]
    assert [[item.key for item in page] for page in pages] == [["tax"], ["pet"], ["hidden"], []]
    assert pages[0][0].score > pages[1][0].score and pages[2][0].score is None


def test_the_best_match_comes_first_when_better_ones_fail_the_filter(store):
    ana, ben = {"user": {"name": "Ana"}}, {"user": {"name": "Ben"}}
    store.put(NOTES, "food", {"text": "I love sushi", **ana}, index=["text"])
    store.put(NOTES, "tax", {"text": "The tax return is late", **ana}, index=["text"])
    others = ({"text": f"My favourite food is dish {n}", **ben} for n in range(210))
    store.batch(PutOp(NOTES, str(n), value, ["text"]) for n, value in enumerate(others))
    for filter in ana, {"user.name": {"$ne": "Ben"}}:
        food, tax = store.search(NOTES, query="What is my favourite food?", filter=filter)
        assert (food.key, tax.key) == ("food", "tax")
        assert food.score > tax.score


def test_a_put_leaves_one_version_even_beside_another_writer(store):
    store.put(NOTES, "k", {"v": "first"})
    first = store.get(NOTES, "k")
    before_next_write(store, lambda other: other.put(NOTES, "k", {"v": "second"}))
    store.put(NOTES, "k", {"v": "third"})
    last = store.get(NOTES, "k")
    assert last.created_at == first.created_at < last.updated_at
    assert [turn.text for turn in turns(store)] == ["third"]


def test_an_item_expires_and_its_older_value_does_not_return(store):
    store.put(NOTES, "k", {"v": "for ever"})
    store.put(NOTES, "k", {"v": "briefly"}, ttl=0.005)
    while item := store.get(NOTES, "k", refresh_ttl=False):
        assert item.value == {"v": "briefly"}
        time.sleep(0.1)
    assert turns(store) == []


def test_a_read_starts_the_ttl_again_and_changes_nothing_else(store):
    def deadline():
        [turn] = store.memory.export(space=store.space)
        return turn.expires

    store.put(NOTES, "k", {"v": "bees"}, ttl=60)
    item, first = store.get(NOTES, "k", refresh_ttl=False), deadline()
    assert store.search(NOTES, refresh_ttl=False) == [item] and deadline() == first
    assert store.get(NOTES, "k") == item and (second := deadline()) > first
    assert store.search(NOTES, query="bees") == [item] and deadline() > second


@pytest.mark.parametrize("value", [None, {"v": "new"}])
def test_a_read_that_renews_an_item_undoes_no_put_or_delete(store, value):
    store.put(NOTES, "k", {"v": "old"}, ttl=60)
    before_next_write(store, lambda other: other.batch([PutOp(NOTES, "k", value)]))
    store.get(NOTES, "k")
    assert [turn.text for turn in turns(store)] == (["new"] if value else [])


def test_a_batch_with_a_bad_put_changes_nothing_and_other_turns_are_no_items(store):
    store.memory.publish("I keep bees", space=store.space, key="hobby")
    for bad, error in [
        (PutOp(NOTES, "k", {"v": float("nan")}), memd.Invalid),
        (PutOp(NOTES, "k", {"v": object()}), memd.Invalid),
        (PutOp(NOTES, "k", {}, ttl=0), memd.Invalid),
        (PutOp(NOTES, "k", {"v": "a" * 20_000}), memd.TooLarge),
        (PutOp(NOTES, "k" * 600, {}), memd.TooLarge),
    ]:
        with pytest.raises(error):
            store.batch([PutOp(NOTES, "good", {}), bad])
    with pytest.raises(memd.Invalid, match="regex"):
        store.search(NOTES, filter={"v": {"$regex": "a"}})
    assert store.search((), query="bees") == [] and store.get(NOTES, "k" * 600) is None
