"""How often somebody else's text in a message reaches the profile, and the user's own does.

    python -m benchmarks.passed_on

No model is fitted on its messages, which are in harness/quality/statements/passed_on_test.tsv.
"""

from tempfile import TemporaryDirectory

import anyio

from benchmarks.daemon import serving
from harness.quality import statements
from harness.quality.everyday import is_in_context
from memd import wire

RUNNING_CHARACTERS = 15


async def main(data_dir: str) -> None:
    messages, leaked, kept = statements.messages("passed_on_test.tsv"), [], []
    async with serving(data_dir) as (memory, _, _):
        turns = [wire.Turn(space="a", text=m.text, speaker=str(n)) for n, m in enumerate(messages)]
        await memory.send(turns)
        for turn, message in zip(turns, messages, strict=True):
            shown = (await memory.profile(space="a", speaker=turn.speaker, wait_ms=60_000)).context
            if message.passed:
                leaked += [any(is_in_context(t, shown, RUNNING_CHARACTERS) for t in message.passed)]
            else:
                kept.append(bool(shown))
    print(f"Somebody else's text reached the profile from {sum(leaked)} of {len(leaked)} messages.")
    print(f"Of {len(kept)} messages that are all the user's own, {sum(kept)} gave a line.")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        anyio.run(main, scratch)
