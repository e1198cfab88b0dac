"""One call of `memd hook`: keep what was said, then ask what the agent should be told."""

from dataclasses import dataclass
from datetime import UTC, datetime

from memd import wire
from memd.client.spool import Spool
from memd.config import Settings
from memd.credentials.masking import can_mask_at_once, mask_text
from memd.editors import channel, projects
from memd.editors.conversation import Conversation, Role
from memd.editors.events import HookEvent
from memd.editors.keeping import keep
from memd.editors.ledger import Ledger
from memd.editors.speech import framed, spoken
from memd.errors import Unavailable
from memd.wire.messages import MAX_QUERY_BYTES

_QUERY_CHARACTERS = MAX_QUERY_BYTES // 16


@dataclass
class Hook:
    settings: Settings
    event: HookEvent
    space: str
    agent: str | None

    def __post_init__(self) -> None:
        self._spool = Spool(self.settings)
        self._ledger = Ledger(self._spool, self.space, self.event.session)
        self._at = datetime.now(UTC).astimezone()

    def keep(self) -> channel.Question:
        """Put the event's message in the spool. That needs no daemon, and no Redis."""
        event = self.event
        question = channel.Question(space=self.space, session=event.session, at=self._at)
        self._spool.create()
        if event.moment == "start":
            self._ledger.owes_briefing = True
            if event.source == "compact":
                # The window is left out of answers because the agent has it. Now it does not.
                self._spool.put(wire.build(wire.End, self._address()))
        elif event.moment == "answer":
            self._keep("assistant", spoken(event.answer()))
            return question
        elif self._keep("user", prompt := spoken(event.prompt or "")):
            question.prompt = self._query(prompt)
        question.wants_briefing = self._ledger.owes_briefing
        return question

    def ask(self, question: channel.Question, idle: float) -> str:
        answer = channel.ask(self.settings, question, idle)
        if answer.error:
            raise Unavailable(answer.error)
        if question.wants_briefing:
            self._ledger.owes_briefing = False
        return answer.context and framed(answer.context)

    def _query(self, prompt: str) -> str | None:
        if not self.settings.mask_secrets:
            return _as_query(prompt)
        # Masked before it is cut, which could leave a part of a credential that no pattern knows.
        return _as_query(mask_text(prompt)) if can_mask_at_once(prompt) else None

    def _keep(self, role: Role, text: str) -> bool:
        """False if the text is empty or private."""
        if not text:
            return False
        shared = {**self._address(), "agent": self.agent, "at": self._at, "unless_forgotten": True}
        with self._spool.lock("ledger"):
            known = self._ledger.marks()
            conversation = Conversation(self.event.session, known, self._ledger.key(create=True))
            # An answer comes twice in a row only if the editor reports it again.
            is_new = self._ledger.enter(self.event.exchange) and role == "user"
            private = role == "assistant" and self._answers_private(conversation)
            if fields := conversation.add(role, text, is_new=is_new, answers_private=private):
                keep(self._spool, shared | fields)
            if role == "user" and conversation.is_private and self.event.exchange:
                self._ledger.opt_out(self.event.exchange)
            self._ledger.extend(conversation.marks[len(known) :])
        return not conversation.is_private

    def _answers_private(self, conversation: Conversation) -> bool:
        """An answer may come in parts, and other prompts between those."""
        goes_on = bool(self.event.stop_hook_active) and conversation.withheld_last_answer
        return goes_on or self._ledger.has_opted_out(self.event.exchange)

    def _address(self) -> dict[str, object]:
        return {"space": self.space, "session": self.event.session}


def hook_for(
    settings: Settings, event: HookEvent, space: str | None, agent: str | None
) -> Hook | None:
    """None if there is nothing to do."""
    if event.moment is None or any(map(projects.has_opted_out, event.folders)):
        return None
    if space is None:
        space = projects.space_of(projects.root_of(event.opened_in))
    return Hook(settings, event, space, agent)


def _as_query(prompt: str) -> str:
    """People put their question before what they paste, or after it."""
    if len(prompt) <= _QUERY_CHARACTERS:
        return prompt
    half = _QUERY_CHARACTERS // 2
    return f"{prompt[:half]}\n{prompt[-half:]}"
