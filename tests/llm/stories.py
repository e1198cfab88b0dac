"""Scripts for the model, and the conversations that several tests have with it."""

import re

from tests.llm.rig import WORD
from tests.llm.server import entry

DESK = "Every day I earn my living at a desk, doing the books"
BREAD = "Every day I earn my living making bread now"


def leaky(call):
    """Copies each long word that it was shown into everything that it writes."""
    words = sorted(set(re.findall(r"[a-z]{12,}", call.prompt))) or ["nothing"]
    data, said = call.data, " ".join(words)
    if call.kind != "new":
        return {call.kind: [{"n": g["n"], "label": said, "summary": said} for g in data[call.kind]]}
    return {"notes": [entry(n["n"], f"{said} and {n['text']}", "state") for n in data["new"]]}


def career(call):
    """Knows that baking bread is the end of an office job."""
    jobs = [n["n"] for n in call.data["known"] + call.data["new"] if "desk" in n["text"]]
    return {
        "notes": [
            entry(note["n"], "Ana is a baker", "state", jobs)
            if "bread" in note["text"]
            else entry(note["n"], "Ana is an accountant", "state")
            for note in call.data["new"]
        ]
    }


async def change_career(rig, **fields):
    rig.llm.about_notes(career)
    await rig.say(DESK, id="desk", at="2024-03-01")
    await rig.settle()
    await rig.say(BREAD, id="bread", at="2024-06-01", **fields)
    await rig.settle()


async def spread(rig, **fields):
    """Get one turn's word into the lines, summaries and labels of others."""
    rig.llm.script = leaky
    await rig.say(f"My parrot is called {WORD}", id="secret", session="s0", **fields)
    await rig.chat(3, session="s0")
    await rig.memory.end("s0", space="ana")
    await rig.settle()
    await rig.say("My parrot is called to dinner at six", session="s1")
    await rig.settle()
    await rig.chat(24, start=3, session="s1")
    await rig.settle()
