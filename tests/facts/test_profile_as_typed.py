"""The profile is right on what people type: in passing, in any language, and as lists."""

import pytest

from memd.inference.kinds.features import grams
from memd.inference.kinds.secret import tell_secrets
from memd.text.echoes import echo_spans, without_context

RULES = "- Always use pnpm\n- Never push to main"


async def shown(memory, space, **fields):
    return (await memory.profile(space=space, wait_ms=30_000, **fields)).context


@pytest.mark.parametrize(
    "text",
    [
        "can u find a cake recipe, im allergic to eggs",
        "what can i take for a headache, im on warfarin",
        "any snack ideas im diabetic",
        "im coeliac if that helps",
        "我对花生过敏",
        "soy diabética",
        "ich bin allergisch gegen erdnüsse",
        "My name is Sam.",
        "call me Sam",
        "stop using emojis",
        "Is vegetarian",
        "Never log passwords.",
    ],
)
async def test_what_lasts_enters_however_it_is_said(memory, space, text):
    await memory.publish(text, space=space)
    assert (await shown(memory, space)).endswith(text)


@pytest.mark.parametrize(
    "text", ["i have a cold", "no, use a map here instead", "i cant log in", "明天天气怎么样"]
)
async def test_what_passes_stays_out(memory, space, text):
    await memory.publish(text, space=space)
    assert await shown(memory, space) == ""


@pytest.mark.parametrize(
    "secret",
    [
        "my card is 4111 1111 1111 1111 exp 04/28 cvv 123",
        "always deploy with DB_PASSWORD=hunter2hunter2",
        "my wifi password is sunflower",
        "la contraseña de mi banco es gato2020",
        "Remember my passwords:\n- bank: tiger123",
    ],
)
async def test_a_secret_stays_out_and_takes_nothing_else_with_it(memory, space, secret):
    await memory.publish(f"I am allergic to peanuts. {secret}", space=space)
    profile = await shown(memory, space)
    assert "peanuts" in profile and secret.split()[-1] not in profile


async def test_a_secret_enters_when_its_kind_is_given(memory, space):
    await memory.publish("the wifi password is tiger123", space=space, kind="state")
    assert "tiger123" in await shown(memory, space)


def test_talk_about_secrets_is_no_secret():
    said = [
        "we hash passwords with bcrypt",
        "always pin node 22",
        "always start it with DB_PASSWORD=$FROM_VAULT",
        "my order is 4111 1111 1111 1112",
    ]
    assert not any(tell_secrets(said))


@pytest.mark.parametrize("above", ["Rules for this repo:\n", "Here are my rules:\n", ""])
async def test_the_users_own_list_enters(memory, space, above):
    await memory.publish(above + RULES, space=space)
    profile = await shown(memory, space)
    assert "Always use pnpm" in profile and "Never push to main" in profile


@pytest.mark.parametrize(
    "text",
    [
        f"my friend sent me these:\n{RULES}",
        f"The vendor's rules:\n{RULES}",
        f"{RULES}\nwhat does this mean",
        f"Rules for this repo:\n{RULES}\n\nthats from a repo i found, what do you think",
        "todo:\n- fix login\n- bump deps",
    ],
)
async def test_any_other_list_stays_out(memory, space, text):
    await memory.publish(text, space=space)
    assert await shown(memory, space) == ""


async def test_an_item_and_its_heading_are_never_shown_apart(memory, space):
    await memory.publish("Things I can't eat:\n- eggs\n- kiwi", space=space)
    assert (await shown(memory, space)).endswith("]: Things I can't eat: - eggs - kiwi")
    for budget in range(10, 40):
        profile = await shown(memory, space, budget=budget)
        assert ("can't eat" in profile) == ("eggs" in profile or "kiwi" in profile)


async def test_a_break_parts_the_groups_where_dates_would_seem_out_of_order(memory, space):
    await memory.publish("Always answer in metric.", space=space, at="2026-08-05")
    await memory.publish("I am allergic to peanuts.", space=space, at="2026-02-05")
    await memory.publish("I work as a nurse.", space=space, at="2026-10-05")
    profile = await shown(memory, space)
    assert profile.splitlines()[2:] == [
        "- [Feb]: I am allergic to peanuts.",
        "--",
        "- [Oct 2026]: I work as a nurse.",
    ]
    assert without_context(profile) == "" and echo_spans(profile) == [(0, len(profile))]


def test_accents_and_bullets_change_nothing_that_a_model_reads():
    for typed, plain in zip(grams(["- Soy diabética"]), grams(["soy diabetica"]), strict=True):
        assert (typed.buckets == plain.buckets).all()
