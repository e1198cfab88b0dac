"""A space that is not mostly English moves to the multilingual embedder by itself."""

from contextlib import asynccontextmanager

import anyio
import pytest
from msgspec.structs import replace

from harness.checker import at_rest, check
from harness.quality import languages
from harness.services import eventually
from memd import wire
from memd.admin.reindex import reindex
from memd.admin.spaces import records_of
from memd.admin.status import read_status
from memd.client.opening import open_memory
from memd.daemon.embedded import running
from memd.errors import Unavailable
from memd.facts.kinds import label_texts
from memd.inference.load import ENGLISH, MULTILINGUAL
from memd.inference.on_demand import OnDemand
from memd.text.sentences import sentences

SPANISH = [turn.text for turn in languages.history("es").turns if len(turn.text) > 50]
IN_ENGLISH = [asked.english for asked in languages.history("es").questions]
CAT = "Mi gato duerme todo el día encima del radiador del salón"


@pytest.fixture
async def own(settings):
    """A client of the workers that the test starts."""
    async with open_memory(settings, timeout=60) as memory:
        yield memory


async def say(memory, space, texts, **fields):
    await memory.send([wire.Turn(space=space, text=text, **fields) for text in texts])
    assert not (await memory.list(space=space, k=1, wait_ms=60_000)).pending


async def state_of(memory, space):
    return (await records_of(memory.transport.redis, memory.transport.keys).open(space)).state


async def embedder_of(memory, space):
    return (await state_of(memory, space)).embedding.embedder


def fetching(models, load):
    return models._replace(multilingual=OnDemand(MULTILINGUAL, load))


async def test_twenty_turns_of_prose_decide_and_the_space_never_moves_back(memory, space):
    await say(memory, space, [CAT, *SPANISH[:18]])
    await say(memory, space, [f"cuenta[{n}] = leer(archivo, {n});" for n in range(25)])
    await say(memory, space, IN_ENGLISH + IN_ENGLISH, role="tool")
    assert await embedder_of(memory, space) == ENGLISH
    await say(memory, space, SPANISH[18:19])
    state = await state_of(memory, space)
    assert (state.embedding.embedder, state.reindex.is_running) == (MULTILINGUAL, False)
    assert (await memory.recall("Where does my cat sleep?", space=space)).notes[0].text == CAT

    await say(memory, space, IN_ENGLISH + IN_ENGLISH)
    await reindex(memory, space, lambda *_: None)
    assert await embedder_of(memory, space) == MULTILINGUAL
    await check(memory.transport, space)


async def test_each_space_of_a_recall_is_searched_with_its_own_model(memory, space):
    handbook, other = "Kittens must be vaccinated at nine weeks", f"{space}-english"
    await say(memory, space, [CAT, *SPANISH[:20]])
    await say(memory, other, [handbook, "Invoices are due monthly", "Parking is behind the yard"])
    for first, second in (space, other), (other, space):
        found = await memory.recall("jabs for my cat", space=first, also=[second], k=4)
        assert {CAT, handbook} <= {note.text for note in found.notes}


@pytest.mark.parametrize("language", ["de", "zh"])
async def test_questions_are_answered_in_the_language_and_in_english(memory, space, language):
    told = languages.history(language)
    await languages.publish(memory, space, told.turns)
    verdicts = await languages.measure(memory, space, told)
    assert sum(verdicts["own language"]) >= 12
    assert sum(verdicts["English"]) >= 12
    assert sum(verdicts["by script"]) >= 4


async def test_a_move_labels_the_earlier_turns_again(memory, space, models):
    texts = [turn.text for turn in languages.history("zh").turns if turn.role == "user"]
    texts = [text for text in texts if len(sentences(text)) == 1][:12]
    await say(memory, space, texts)

    async def kinds():
        found = {note.text: note.kind for note in (await memory.list(space=space, k=99)).items}
        return [found[text] for text in texts]

    before = await kinds()
    await say(memory, space, SPANISH[:20])
    embedded = await (await models.multilingual.get(120)).embedder.embed(texts)
    labelled = label_texts(texts, MULTILINGUAL, embedded.sentences)
    # A near tie may fall either way, since a vector varies with its batch.
    sure = {index: own.kind for index, [own] in enumerate(labelled) if own.confidence > 0.6}
    assert not sure.items() <= set(enumerate(before))
    assert sure.items() <= set(enumerate(await kinds()))
    await check(memory.transport, space)


async def test_a_mostly_english_space_stays_and_loads_no_other_model(settings, models, own):
    models = fetching(models, None)
    async with running(settings, models):
        await say(own, "a", [*IN_ENGLISH, *IN_ENGLISH, *SPANISH[:21]])
    assert await embedder_of(own, "a") == ENGLISH
    assert not models.multilingual.is_wanted


async def test_a_named_embedder_is_obeyed_and_holds_up_the_other_workers(settings, models, own):
    named = replace(settings, embedder=ENGLISH), models._replace(multilingual=None)
    async with running(*named):
        await say(own, "a", SPANISH[:22])
        async with running(settings, models):
            for text in SPANISH[22:26]:
                await say(own, "a", [text])
        assert await embedder_of(own, "a") == ENGLISH
    async with running(settings, models):
        await say(own, "a", [CAT])  # The turns from before count, though nobody counted them.
    assert await embedder_of(own, "a") == MULTILINGUAL


async def test_a_move_waits_for_a_worker_that_only_answers(settings, models, own):
    loaded = await models.multilingual.get(120)

    async def load():
        return loaded

    answering = fetching(models, load)
    async with (
        running(replace(settings, role="recall"), answering),
        running(replace(settings, role="ingest"), models),
    ):
        await say(own, "a", SPANISH[:22])
        assert await embedder_of(own, "a") == MULTILINGUAL
        assert answering.multilingual.loaded


async def test_a_model_that_cannot_be_had_is_named_and_holds_nothing_up(settings, models, own):
    async def load():
        raise Unavailable("there is no network")

    async with running(settings, fetching(models, load)):
        await say(own, "a", [CAT, *SPANISH[:22]])
        assert (await own.recall("radiador", space="a")).notes[0].text == CAT

        async def problems():
            return (await read_status(own.transport.redis, settings)).model_problems

        assert await eventually(problems) == [
            f"{MULTILINGUAL} cannot be loaded: there is no network"
        ]
    assert await embedder_of(own, "a") == ENGLISH


@asynccontextmanager
async def stalled_move(settings, models, memory, texts, stall_at):
    """Space "a" stands still halfway through its move, until the block ends."""
    real, go_on, has_stalled = await models.multilingual.get(120), anyio.Event(), anyio.Event()

    class Stalling:
        name, dimensions = MULTILINGUAL, real.embedder.dimensions
        embed_query = real.embedder.embed_query

        async def embed(self, batch):
            if stall_at in batch:
                has_stalled.set()
                await go_on.wait()
            return await real.embedder.embed(batch)

    async def load():
        return real._replace(embedder=Stalling())

    async with running(settings, models._replace(multilingual=None)):
        await say(memory, "a", texts)
    async with running(settings, fetching(models, load)):
        await memory.publish("Hasta mañana", space="a")
        await has_stalled.wait()
        yield
        go_on.set()
        await at_rest(memory.transport, "a")


async def test_a_moving_space_answers_by_meaning_from_both_indexes(settings, models, own):
    late, filler = (
        "My puppy chewed the sofa",
        [f"{text} {n}" for n in "ABC" for text in SPANISH],
    )
    async with stalled_move(settings, models, own, [CAT, *filler, late, "Bye"], filler[40]):
        long = "Be brief.\nUse no lists.\nWrite in plain words.\nWhich dog damaged furniture?"
        for question, answer in (
            ("dog furniture damage", late),
            ("a sleeping cat", CAT),
            (long, late),
        ):
            reply = await own.recall(question, space="a", wait_ms=50)
            assert reply.pending
            assert reply.notes[0].text == answer
    await check(own.transport, "a")


async def test_a_long_english_space_moves_when_the_other_language_catches_up(memory, space):
    await say(memory, space, [f"I walked {n} miles along the river this year" for n in range(120)])
    spanish = [f"Este año he caminado {n} kilómetros junto al río" for n in range(150)]
    await say(memory, space, spanish[:90])
    assert await embedder_of(memory, space) == ENGLISH
    await say(memory, space, spanish[90:])
    assert await embedder_of(memory, space) == MULTILINGUAL
