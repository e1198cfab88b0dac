"""Giving pieces their labels, which are kept with their turn's text.

An int8 model's vectors vary a little with the batch that a text is in. Labels are therefore made
once, and a reindex reads them back, so that no sentence changes its kind. Only a move to the
multilingual embedder makes them again, since the English one could not read the text.
"""

from collections.abc import Sequence

from memd.facts.kinds import add_labels, label_texts
from memd.facts.own_words import Message, may_be_doubted
from memd.facts.profile import is_speech
from memd.facts.secrets import mark_secrets
from memd.inference.embedder import Vectors
from memd.inference.kinds.passed_on import PassedOn
from memd.notes.pieces import Piece
from memd.store.addresses import turn_of
from memd.store.draft import Draft
from memd.store.ids import digest
from memd.store.records.labels import pack_labels


def label_pieces(
    draft: Draft, pieces: Sequence[Piece], embedder: str, vectors: Sequence[Vectors] | None
) -> None:
    """Label the occurrences of these pieces. They and their turns' bodies are loaded."""
    if not draft.state.stamp.has_labels:
        return
    texts, turns = [piece.text for piece in pieces], [piece.turn for piece in pieces]
    guesses = label_texts(texts, embedder, vectors, turns)
    spoken = [pair for pair in zip(pieces, guesses, strict=True) if is_speech(pair[0].turn)]
    passed_on = PassedOn(
        # A message's last sentence has nothing after it to introduce.
        [piece.text[e.start : e.end] for piece, guess in spoken for e in guess[:-1]],
        list(
            {
                draft.bodies[piece.turn.address].text: None
                for piece, guess in spoken
                if any(map(may_be_doubted, guess))
            }
        ),
    )
    marked = iter(mark_secrets([piece.text for piece, _ in spoken], [own for _, own in spoken]))
    messages: dict[int, Message] = {}
    for piece, guess in zip(pieces, guesses, strict=True):
        body = draft.bodies[piece.turn.address]
        if is_speech(piece.turn):
            index = piece.address - piece.turn.address
            if piece.turn.address not in messages:
                messages[piece.turn.address] = Message.up_to(body, index, passed_on)
            guess = messages[piece.turn.address].judge(index, next(marked))
        packed = body.labels.setdefault(digest(piece.text), pack_labels(guess))
        row, occurrence = draft.rows[piece.address], draft.occurrences[piece.address]
        add_labels(draft, piece.turn, row, occurrence, packed)


def label_generated(draft: Draft, addresses: Sequence[int]) -> None:
    """Label what an LLM wrote. No body keeps these, so they go by words, which never vary."""
    if not draft.state.stamp.has_labels:
        return
    occurrences = [draft.occurrences[address] for address in addresses]
    guesses = label_texts([occurrence.text for occurrence in occurrences])
    for address, occurrence, guess in zip(addresses, occurrences, guesses, strict=True):
        turn = draft.turns[turn_of(address)]
        add_labels(draft, turn, draft.rows[address], occurrence, pack_labels(guess))
