"""What `memd.connect` gives: the client, and bindings on top of it."""

from collections.abc import Sequence

from memd import wire
from memd.client.agent.binding import Binding
from memd.client.calls import Client


class Memory(Client):
    """A connection to memd. Safe to share between tasks. Errors are `MemdError`s."""

    def bind(
        self,
        space: str,
        session: str | None = None,
        agent: str | None = None,
        also: Sequence[str] | None = None,
        *,
        speaker: str | None = None,
        zone: str | None = None,
    ) -> Binding:
        """One conversation's view of memory, for use with any agent framework.

        `speaker` is the user's name, and `zone` their time zone if it is not this machine's.
        """
        wire.build(wire.Recall, {"space": space, "session": session, "also": also, "zone": zone})
        wire.build(wire.Turn, {"space": space, "text": "-", "agent": agent, "speaker": speaker})
        return Binding(self, space, session, agent, also, speaker, zone)
