"""The multilingual lens was fitted on English alone."""

import numpy as np

from harness.quality import languages
from memd.config import Settings
from memd.inference.lens import lens_for
from memd.inference.load import MULTILINGUAL, load_embedder


async def test_questions_own_map_brings_their_answers_forward_in_other_languages():
    embedder, lens = await load_embedder(Settings(embedder=MULTILINGUAL)), lens_for(MULTILINGUAL)
    plain = through_it = 0
    for told in map(languages.history, ["de", "ja"]):
        turns = (await embedder.embed([turn.text for turn in told.turns])).vectors
        asked = (await embedder.embed([each.text for each in told.questions])).vectors
        is_right = np.array([[t.id in q.evidence for t in told.turns] for q in told.questions])
        plain += found(asked @ turns.T, is_right)
        through_it += found(lens.question(asked) @ lens(turns).T, is_right)
    assert through_it >= plain + 4


def found(cosines, is_right):
    return np.take_along_axis(is_right, np.argsort(-cosines)[:, :3], axis=1).any(axis=1).sum()
