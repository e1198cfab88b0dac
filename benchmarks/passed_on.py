"""How often somebody else's text in a message reaches the profile, and the user's own does.

    python -m benchmarks.passed_on

No model is fitted on its messages, which are in harness/quality/statements/passed_on_test.tsv.
"""

from tempfile import TemporaryDirectory

import anyio

from benchmarks.daemon import serving
from harness.quality import statements
from memd import wire


async def main(data_dir: str) -> None:
    cases = statements.held_out_messages()
    entered: dict[str, list[bool]] = {"passed": [], "own": []}
    async with serving(data_dir) as (memory, _, _):
        await memory.send(
            [wire.Turn(space="a", text=text, speaker=str(n)) for n, (*_, text) in enumerate(cases)]
        )
        for number, (whose, phrase, _) in enumerate(cases):
            profile = await memory.profile(space="a", speaker=str(number), wait_ms=60_000)
            entered[whose].append(phrase in profile.context)
    for whose, each in entered.items():
        print(f"{whose:7} {sum(each)} of {len(each)} are in the profile")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        anyio.run(main, scratch)
