"""What is kept of forgotten turns, and the keys and work that must not be left behind."""

import msgspec


def check_forgotten(space):
    keys = space.keys
    hashes, gaps = space.hash(keys.forgotten), space.hash(keys.gaps)
    lapsed = space.stored.get(keys.lapsed, [])
    if (hashes or gaps or lapsed) and hashes.pop(b"key", None) is None:
        yield "hashes of forgotten turns have lost their key"
    for field, speakers in hashes.items():
        is_source = len(field) == 9 and field.startswith(b"s")
        msgspec.msgpack.decode(speakers, type=str if is_source else dict[int, int])
        if len(field) != 8 and not is_source:
            yield f"not a hash of a forgotten turn: {field!r}"
    for gap in gaps:
        if len(gap) != 56 or int.from_bytes(gap[8:16]) in space.turns:
            yield f"not the gap of a turn that is gone: {gap!r}"
    for item in lapsed:
        if item[8:] and item[8:] not in gaps:
            yield f"an expired turn has lost its gap: {item!r}"
    if space.state.history.recording:
        yield "a record was never finished"


def check_keys(space):
    keys = space.keys
    if space.state.forget.event:
        yield "a forget was never finished"
    for key in space.stored:
        must_expire = key == keys.changes or key.startswith(keys.window(""))
        if key in (keys.inbox, keys.queue, keys.outbox):
            yield f"work is left in {key}"
        elif key in space.lasting and (must_expire or not (space.turns or space.letters)):
            yield f"leaked key: {key}"
        elif key not in space.lasting and not must_expire and (space.turns or space.letters):
            yield f"{key} would expire while the space is in use"
