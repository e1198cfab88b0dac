"""Whether an instruction that was said once is in the default context of a request it bears on.

    python -m benchmarks.instructions LONGMEMEVAL_FILE [--data-dir DIR]

The cases in harness/quality/instructions.tsv are model-written. Each is added, alone, to a session
of one of the file's first few histories, and is forgotten again after its request.
"""

import csv
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from benchmarks.daemon import serving
from benchmarks.quality import arguments
from harness.quality import datasets
from harness.quality.everyday import is_in_context
from harness.quality.recall import publish, spaces_of
from memd.text.sentences import sentences

CASES = Path(datasets.__file__).with_name("instructions.tsv")
HISTORIES = 2


async def main(file: Path, data_dir: str) -> None:
    rows = CASES.read_text("utf-8").splitlines()
    cases = list(csv.DictReader(rows, delimiter="\t", quoting=csv.QUOTE_NONE))
    histories = list(spaces_of(file).items())[:HISTORIES]
    chance, with_profile, without = random.Random(0), 0, 0
    async with serving(data_dir) as (memory, _, _):
        for space, history in histories:
            await publish(memory, space, history)
        for number, case in enumerate(cases):
            space, history = histories[number % len(histories)]
            beside, said = chance.choice(history.turns), case["instruction"]
            turn = await memory.publish(
                said, space=space, session=beside.session, at=beside.at, wait=True
            )
            asked = {"query": case["request"], "space": space, "at": history.questions[0].at}
            with_profile += has_its_end(said, (await memory.recall(**asked)).context)
            without += has_its_end(said, (await memory.recall(**asked, profile=0)).context)
            await memory.forget(space=space, turn=turn.id)
    sizes = ", ".join(str(len(history.turns)) for _, history in histories)
    print(f"{with_profile} of {len(cases)}, and {without} with no profile. Turns: {sizes}")


def has_its_end(said: str, context: str) -> bool:
    """A case has other matters too. Its instruction is the second half of its longest sentence."""
    longest = max((said[start:end] for start, end in sentences(said)), key=len)
    return is_in_context(longest[min(len(longest) // 2, len(longest) - 30) :], context)


if __name__ == "__main__":
    given = arguments(__doc__).parse_args()
    with TemporaryDirectory() as scratch:
        anyio.run(main, given.files[0], given.data_dir or scratch)
