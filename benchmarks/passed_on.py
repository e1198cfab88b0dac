"""How often somebody else's text in a message reaches the profile, and the user's own does.

    python -m benchmarks.passed_on

No model is fitted on its messages, which are in harness/quality/statements/passed_on_test.tsv.
"""

from collections.abc import Iterable, Sequence
from tempfile import TemporaryDirectory

import anyio

from benchmarks.daemon import serving
from harness.quality import statements
from memd import wire


async def profiles_after(messages: Sequence[str]) -> list[str]:
    """The profile that each message gives, as the only turn of a new space."""
    turns = [wire.Turn(space=f"s{number}", text=text) for number, text in enumerate(messages)]
    with TemporaryDirectory() as data_dir:
        async with serving(data_dir) as (memory, _, _):
            await memory.send(turns)
            return [(await memory.profile(space=t.space, wait_ms=60_000)).context for t in turns]


def report(verdicts: Iterable[tuple[str, bool]]) -> None:
    """Each verdict is a message's group, and whether it reached the profile."""
    groups: dict[str, list[bool]] = {}
    for group, has_entered in verdicts:
        groups.setdefault(group, []).append(has_entered)
    for group, each in sorted(groups.items()):
        print(f"{group:12} {sum(each)} of {len(each)} are in the profile")


if __name__ == "__main__":
    cases = statements.held_out_messages()
    profiles = anyio.run(profiles_after, [text for *_, text in cases])
    report(
        (whose, phrase in profile)
        for (whose, phrase, _), profile in zip(cases, profiles, strict=True)
    )
