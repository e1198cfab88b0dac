"""One conversation's view of memory: a context to read, messages to record, and tools."""

from collections.abc import Iterable, Mapping
from typing import Any

from memd import wire
from memd.client.agent.frameworks import read_messages
from memd.client.agent.recording import record
from memd.client.agent.tools import Conversation, Tool, tools_for
from memd.client.calls import AnyFilter, When
from memd.wire.messages import MAX_QUERY_BYTES
from memd.wire.zones import with_local_zone

_TURNS_THAT_ASK = 2


class Binding(Conversation):
    async def context(
        self,
        query: str | None = None,
        *,
        budget: int | None = None,
        skip_window: bool = False,
        filter: AnyFilter | None = None,
        min_score: float | None = None,
    ) -> str:
        """The profile, then dated lines about `query`, the session's last turns, or what is recent.

        With `skip_window` they leave out the session's latest turns, which your prompt holds.
        """
        if not query and self.session and not skip_window:
            window = await self.memory.window(self.session, space=self.space)
            # A query's last words count most, so those are the user's.
            turns = sorted(window.turns[-_TURNS_THAT_ASK:], key=lambda turn: turn.role == "user")
            query = "\n".join(turn.text for turn in turns)
        reply = await self.memory.recall(
            # A user's message may be longer than any query. A character is at most four bytes.
            query and query[-MAX_QUERY_BYTES // 4 :],
            space=self.space,
            session=self.session if skip_window else None,
            also=self.also,
            budget=budget,
            k=1,
            filter=filter,
            min_score=min_score,
            zone=self.zone,
            speaker=self.speaker,
        )
        return reply.context

    async def record(
        self,
        messages: Iterable[object],
        *,
        at: When | None = None,
        meta: Mapping[str, Any] | None = None,
        tool_results: bool = False,
    ) -> int:
        """Publish what the user and the assistant said, and return how many turns were new.

        Takes the messages of OpenAI, Anthropic, LangChain or Pydantic AI: the new ones, or the
        whole history again. `at` and `meta` go on the new turns.
        System prompts, tool calls, thinking and images are left out, and by default tool results.
        """
        said = read_messages(messages, tool_results=tool_results)
        own = {"space": self.space, "session": self.session, "agent": self.agent}
        fields = with_local_zone({**own, "at": at, "zone": self.zone})
        reply = await record(self.memory, said, fields, self.speaker, meta)
        return len(reply.turns if isinstance(reply, wire.Recorded) else said)

    def tools(self) -> list[Tool]:
        """`remember`, `recall`, `list` and `forget`, as plain typed functions."""
        return tools_for(self)
