"""`replaces` and `mark`: somebody's word on what holds."""

from dataclasses import dataclass

import pytest

from harness.checker import check, where_is
from memd import wire
from memd.admin.export import export
from memd.admin.reindex import reindex
from memd.admin.spaces import records_behind
from memd.client.agent.correcting import correct_note
from memd.client.memory import Memory
from memd.errors import Invalid, NotFound
from memd.facts.verdicts import last_word, marked_kind
from memd.store.ids import note_id, note_number
from memd.store.records.corrections import Corrections, Mark, Replacement
from memd.store.times import moment

TEA, COFFEE = "Ich trinke am liebsten Tee", "Inzwischen mag ich Kaffee lieber"
PORTO, LISBON = "I live in Porto", "I moved to Lisbon"
TWO = "My sister Ingrid keeps bees in her garden. By the way, the boiler is serviced in March."


@dataclass
class Ana:
    memory: Memory
    space: str

    async def says(self, text, **fields):
        return await self.memory.publish(text, space=self.space, wait=True, **fields)

    async def note(self, text, **fields):
        return (await self.says(text, **fields)).notes[0]

    async def mark(self, note, **fields):
        await self.memory.mark(note, space=self.space, **fields)

    async def get(self, note):
        return (await self.memory.note(note, space=self.space)).note

    async def outdated(self, **options):
        reply = await self.memory.recall("anything", space=self.space, k=200, **options)
        return {note.text for note in reply.notes if note.outdated}

    async def pins(self, **options):
        context = (await self.memory.recall("anything", space=self.space, **options)).context
        return [line.partition(": ")[2] for line in context.splitlines() if "pinned" in line]

    async def reindex(self):
        await reindex(self.memory, self.space, lambda *_: None)


@pytest.fixture
async def ana(memory, space):
    yield Ana(memory, space)
    await check(memory.transport, space)


@pytest.mark.parametrize("by", ["note", "turn"])
async def test_replaces_supersedes_exactly_what_it_names_until_it_is_forgotten(ana, by):
    old = await ana.says(TEA, at="2025-01-01")
    await ana.says("Ich trinke auch gern Wasser", at="2025-01-02")
    named = old.notes[0] if by == "note" else old.id
    new = await ana.says(COFFEE, at="2025-06-01", replaces=[named, "nothing", "0" * 16])
    assert new.missing == ["nothing", "0" * 16]
    for _ in range(2):
        assert await ana.outdated() == {TEA}
        assert (await ana.get(old.notes[0])).superseded_by == new.notes[0]
        assert wire.Link(old.notes[0], "updates") in (await ana.get(new.notes[0])).links
        assert await ana.outdated(as_of="2025-03-01") == set()
        assert await ana.outdated(as_of="2025-07-01") == {TEA}
        await ana.reindex()
    await ana.memory.forget(space=ana.space, note=new.notes[0])
    assert await ana.outdated() == set()
    assert await where_is(ana.memory.transport, "Kaffee") == []


async def test_ids_are_resolved_in_entry_order_before_any_note_is_made(ana):
    space = ana.space
    tea, later = (note_id(note_number(space, None, None, text)) for text in (TEA, "Later words"))
    await ana.memory.send(
        [
            wire.Turn(space=space, id="two", text=TWO),
            wire.Turn(space=space, text=TEA),
            wire.Turn(space=space, text=COFFEE, replaces=["two", tea, "next", later]),
            wire.Mark(space=space, note=later, outdated=True),
            wire.Mark(space=space, note=tea, kind="preference"),
            wire.Turn(space=space, id="next", text="Later words"),
        ]
    )
    assert await ana.outdated() == {TEA, *TWO.replace(". By", ".|By").split("|")}
    assert (await ana.get(tea)).kind == "preference"


async def test_a_correction_holds_whatever_its_date_and_whatever_the_rules_make_of_it(ana):
    lisbon = await ana.note(LISBON, at="2025-06-01")
    await ana.says(PORTO, at="2025-01-01", replaces=[lisbon])
    assert await ana.outdated() == {LISBON}


async def test_saying_a_replaced_note_again_makes_it_current(ana):
    tea = await ana.note(TEA)
    coffee = await ana.note(COFFEE, replaces=[tea])
    await ana.says(TEA, at="2020-01-01")
    assert await ana.outdated() == {TEA}
    await ana.says(TEA, replaces=[coffee, tea])
    assert await ana.outdated() == {COFFEE}


@pytest.mark.parametrize(
    ("fields", "stays_retired"),
    [({}, False), ({"role": "assistant"}, True), ({"source": "diet.md"}, True)],
)
async def test_only_a_user_takes_a_mark_back_by_saying_it_again(ana, fields, stays_retired):
    tea = await ana.note(TEA, at="2025-01-01", **fields)
    await ana.mark(tea, outdated=True, at="2025-03-01")
    await ana.says(TEA, at="2025-02-01", **fields)
    assert await ana.outdated() == {TEA}
    again = await ana.says(TEA, at="2025-06-01", **fields)
    for _ in range(2):
        assert (await ana.get(tea)).outdated == stays_retired
        assert await ana.outdated(as_of="2025-04-01") == {TEA}
        await ana.reindex()
    await ana.memory.forget(space=ana.space, turn=again.id)
    assert await ana.outdated() == {TEA}


async def test_a_mark_that_was_taken_back_stays_so_in_an_export_without_its_turn(ana):
    first = await ana.says(TEA)
    await ana.mark(first.notes[0], outdated=True, kind="rule")
    await ana.says(TEA)
    await ana.memory.forget(space=ana.space, turn=first.id)
    events = [event async for event in export(records_behind(ana.memory), ana.space)]
    await ana.memory.forget(space=ana.space, all=True)
    await ana.memory.send(events)
    note = await ana.get(first.notes[0])
    assert (note.outdated, note.kind) == (False, "rule")


async def test_a_document_that_quotes_a_replaced_rule_does_not_bring_it_back(ana):
    rule = await ana.note("Always deploy on Fridays.")
    await ana.says("Never deploy on a Friday.", replaces=[rule])
    assert await ana.note("Always deploy on Fridays.", source="old-wiki.md") != rule
    assert (await ana.get(rule)).outdated
    assert "Always" not in (await ana.memory.profile(space=ana.space)).context


@pytest.mark.parametrize("given_by", ["publisher", "mark"])
async def test_a_corrected_note_keeps_its_filters_deadline_and_given_kind(ana, given_by):
    fields = {"role": "assistant", "tags": ["ops"], "meta": {"project": "a"}, "ttl": 3600}
    old = await ana.note("Port 8080", kind="rule" if given_by == "publisher" else None, **fields)
    if given_by == "mark":
        await ana.mark(old, kind="rule")
    await correct_note(ana.memory, ana.space, old, "Port 9090")
    new, _ = (await ana.memory.list(space=ana.space, of="turns")).items
    assert {name: getattr(new, name) for name in fields} == fields
    profile = await ana.memory.profile(space=ana.space, filter={"meta": {"project": "a"}})
    assert [note.text for note in profile.notes] == ["Port 9090"]


async def test_a_long_turn_is_replaced_and_restored_in_steps(ana):
    shelves = " ".join(f"By the way, shelf {n} holds jars." for n in range(70))
    old = await ana.says(shelves)
    new = await ana.says("The shelves are gone", replaces=[old.id])
    page = await ana.memory.list(space=ana.space, k=200)
    assert {note.id for note in page.items if note.superseded_by} == set(old.notes)
    await ana.memory.forget(space=ana.space, turn=new.id)
    assert not any(note.outdated for note in (await ana.memory.list(space=ana.space, k=200)).items)


async def test_forgetting_part_of_a_correction_leaves_the_rest_in_force(ana):
    tea = await ana.note(TEA)
    first, second = (await ana.says(TWO, replaces=[tea])).notes
    await ana.memory.forget(space=ana.space, note=first)
    assert (await ana.get(tea)).superseded_by == second


async def test_a_note_marked_current_stays_so_until_somebody_says_otherwise(ana):
    porto = await ana.note(PORTO, at="2025-01-01")
    await ana.says(LISBON, at="2025-06-01")
    await ana.mark(porto, outdated=False)
    await ana.says(LISBON)
    await ana.reindex()
    assert await ana.outdated() == set()
    assert await ana.outdated(as_of="2025-07-01") == {PORTO}
    await ana.says("That flat is sold", replaces=[porto])
    assert await ana.outdated() == {PORTO}
    await ana.mark(porto, outdated=False)
    assert await ana.outdated() == set()


@pytest.mark.parametrize("by", ["mark", "note", "turn"])
async def test_a_correction_outlasts_a_forget_that_overtakes_the_queue(ana, by):
    space = ana.space
    tea = note_id(note_number(space, None, None, TEA))
    correction = {
        "mark": wire.Mark(space=space, note=tea, outdated=True),
        "note": wire.Turn(space=space, text=COFFEE, replaces=[tea]),
        "turn": wire.Turn(space=space, text=COFFEE, replaces=["first"]),
    }[by]
    # The long turn keeps the queue busy for many steps, so the forget gets ahead of it.
    long = "\n\n".join(f"# Part {n}\n\nThe shelf holds {n} jars of honey." for n in range(150))
    repeat = wire.Turn(space=space, text=TEA, at=moment(10**15))
    turns = (
        wire.Turn(space=space, id="long", text=long),
        wire.Turn(space=space, id="first", text=TEA),
    )
    forgets = (wire.Forget(space=space, turn=turn.id) for turn in turns[::-1])
    await ana.memory.send([*turns, correction, repeat, *forgets])
    await ana.memory.flush()
    assert (await ana.get(tea)).outdated


async def test_a_mark_outlasts_a_reindex_that_would_split_its_turn_anew(ana, monkeypatch):
    bees = (await ana.says(TWO)).notes[0]
    await ana.mark(bees, outdated=True)
    monkeypatch.setattr("memd.notes.pieces.split", lambda text: [(0, 9), (10, len(text))])
    await ana.reindex()
    assert (await ana.get(bees)).outdated


async def test_a_retired_note_is_kept_and_marked_in_the_context(ana):
    tea = await ana.note(TEA, at="2025-01-01")
    await ana.mark(tea, outdated=True, id="once")
    reply = await ana.memory.recall("Tee", space=ana.space)
    assert (reply.notes[0].outdated, reply.notes[0].superseded_by) == (True, None)
    assert "superseded" in reply.context
    assert await ana.outdated(as_of="2025-02-01") == set()
    await ana.mark(tea, outdated=False)
    await ana.mark(tea, outdated=True, id="once")
    history = (await ana.memory.note(tea, space=ana.space)).history
    assert [each.outdated for each in history if each.change == "marked"] == [True, False]


async def test_marks_go_with_their_note(ana):
    tea = await ana.note(TEA)
    await ana.mark(tea, outdated=True, pin=True, kind="rule")
    await ana.memory.forget(space=ana.space, note=tea)
    with pytest.raises(NotFound):
        await ana.mark(tea, pin=True)
    note = await ana.get(await ana.note(TEA))
    assert not (note.outdated or note.pinned or note.kind == "rule")


async def test_a_mark_pins_or_unpins_one_note_of_a_turn(ana):
    bees, boiler = (await ana.says(TWO, at="2025-01-01", session="a")).notes
    await ana.mark(bees, pin=True)
    assert await ana.pins() == ["My sister Ingrid keeps bees in her garden."]
    assert await ana.pins(as_of="2025-02-01") == await ana.pins(filter={"session": "b"}) == []
    await ana.says(TWO, pin=True)
    await ana.mark(bees, pin=False)
    assert await ana.pins() == ["By the way, the boiler is serviced in March."]
    assert [(await ana.get(each)).pinned for each in (bees, boiler)] == [False, True]


@pytest.mark.parametrize("role", ["user", "system"])
async def test_a_pin_that_is_replaced_leads_no_context(ana, role):
    old = await ana.says("Answer in French", pin=True, role=role)
    new = await ana.says("Answer in Dutch", pin=True, role=role, replaces=[old.id])
    assert await ana.pins() == ["Answer in Dutch"]
    await ana.memory.forget(space=ana.space, turn=new.id)
    assert await ana.pins() == ["Answer in French"]


async def test_a_marked_kind_wins_over_the_publishers_and_outlasts_many_marks(ana):
    tea = await ana.note(TEA, kind="state")
    assert (await ana.get(tea)).kind == "state"
    await ana.mark(tea, kind="constraint")
    await ana.memory.send([wire.Mark(space=ana.space, note=tea, pin=False)] * 120)
    await ana.reindex()
    assert (await ana.get(tea)).kind == "constraint"
    with pytest.raises(Invalid, match="at least one of"):
        await ana.mark(tea)


def test_an_llms_mark_gives_way_to_anybodys_word():
    own = Mark("a", 1, 1, outdated=False, kind="rule")
    written = Mark("b", 9, 9, outdated=True, kind="event", annotation=7)
    replacement = Replacement(turn=5, at=2, serial=2, names_note=True)
    assert last_word(Corrections((written,)), None) == written
    assert last_word(Corrections((own, written)), None) == own
    assert last_word(Corrections((written,), (replacement,)), None) == replacement
    assert marked_kind(Corrections((own, written))) == "rule"


async def test_a_list_of_notes_is_erased_and_each_turn_counted_once(ana):
    jars = await ana.says(" ".join(f"By the way, shelf {n} holds quinces." for n in range(45)))
    bees, _ = (await ana.says(TWO)).notes
    reply = await ana.memory.forget(space=ana.space, notes=[*jars.notes, bees, "nothing"])
    assert reply.turns == 2
    [left] = (await ana.memory.list(space=ana.space, of="turns")).items
    assert left.text.strip() == "By the way, the boiler is serviced in March."
    assert await where_is(ana.memory.transport, "quinces") == []


async def test_a_note_comes_with_the_turns_around_it_in_its_session(ana):
    turns = [await ana.says(f"Step {n} of the recipe", session="a") for n in range(6)]
    await ana.says("Something else", session="b")
    await ana.memory.forget(space=ana.space, turn=turns[2].id)
    reply = await ana.memory.note(turns[3].notes[0], space=ana.space)
    assert [turn.text[5] for turn in reply.before] == ["0", "1"]
    assert [turn.text[5] for turn in reply.after] == ["4", "5"]


async def test_a_document_shows_its_source_and_changes_nobodys_facts(ana):
    url = "https://example.com/a_(b)?c=d"
    await ana.says(PORTO)
    await ana.says(LISBON, source=url)
    reply = await ana.memory.recall("Lisbon", space=ana.space, filter={"source": url})
    assert [note.source for note in reply.notes] == [url]
    assert f"- https://example.com/a_%28b%29?c=d (document): {LISBON}" in reply.context
    assert await ana.outdated() == set()


@pytest.mark.parametrize(
    ("sessions", "at", "is_retired"),
    [
        (("default", "default"), "2025-02-01", False),
        (("a", "b"), "2025-02-01", False),
        (("a", "a"), "2025-02-01", True),
        (("a", "b"), "2025-01-02", True),
    ],
)
async def test_the_dose_is_one_dose_only_in_one_session_or_soon_after(
    ana, sessions, at, is_retired
):
    old = await ana.note("The dose is 5 mg", session=sessions[0], at="2025-01-01")
    new = await ana.note("The dose is 50 mg", session=sessions[1], at=at)
    note = await ana.get(old)
    assert (note.outdated, note.links) == (is_retired, [wire.Link(new, "updated_by")])


@pytest.mark.parametrize("wait", [True, False])
async def test_an_earlier_version_of_a_key_cannot_be_marked_current(ana, wait):
    async def publish(*texts):
        for text in texts:
            await ana.memory.publish(text, space=ana.space, key="drink", wait=wait)

    tea = note_id(note_number(ana.space, None, "drink", TEA))
    await publish(TEA, COFFEE)
    with pytest.raises(Invalid, match="publish its text again"):
        await ana.mark(tea, outdated=False, pin=True)
    reply = await ana.memory.note(tea, space=ana.space)
    assert reply.note.outdated and not reply.note.pinned

    await publish(TEA)
    await ana.mark(tea, outdated=False)
    assert not (await ana.get(tea)).outdated
