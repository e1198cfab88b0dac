"""Facts said in passing, with questions about them: model-written and model-labelled.

A line has two questions, a statement, a later statement or a dash, and a question that neither
answers. The later statement mostly changes the first, and sometimes repeats it.
"""

from pathlib import Path
from typing import NamedTuple


class Thread(NamedTuple):
    question: str
    reworded: str
    first: str
    later: str
    near_miss: str


def load() -> list[Thread]:
    files = sorted(Path(__file__).parent.glob("*.txt"))
    lines = (line for file in files for line in file.read_text("utf-8").splitlines())
    return [Thread(*line.split(" | ")) for line in lines if line]
