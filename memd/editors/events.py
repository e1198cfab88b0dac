"""The editors' hook events, and what each expects back. Codex's are the same as Claude Code's."""

import json
import os
from pathlib import Path
from typing import Literal

import msgspec

from memd.editors import transcripts
from memd.errors import Invalid

Moment = Literal["start", "prompt", "answer"]

CLAUDE_EVENTS: dict[str, Moment] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "Stop": "answer",
}
CURSOR_EVENTS: dict[str, Moment] = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "afterAgentResponse": "answer",
}


class HookEvent(msgspec.Struct):
    hook_event_name: str
    session_id: str | None = None
    cwd: str | None = None
    source: str | None = None
    prompt: str | None = None
    last_assistant_message: str | msgspec.UnsetType | None = msgspec.UNSET
    transcript_path: str | None = None
    stop_hook_active: bool | None = None
    """Another hook made the agent go on after its last answer, so this is more of that one."""
    agent_id: str | None = None
    """Set inside a sub-agent, whose prompts no person wrote."""
    prompt_id: str | None = None
    turn_id: str | None = None
    """Codex's name for that."""
    # Cursor's own names
    generation_id: str | None = None
    conversation_id: str | None = None
    workspace_roots: list[str] = []
    text: str | None = None

    @property
    def moment(self) -> Moment | None:
        """None for an event that memd has no use for."""
        return None if self.agent_id else (CLAUDE_EVENTS | CURSOR_EVENTS).get(self.hook_event_name)

    @property
    def session(self) -> str:
        return self.conversation_id or self.session_id or "default"

    @property
    def exchange(self) -> str | None:
        """The editor's id for a prompt and its answer. Earlier versions give none."""
        return self.generation_id or self.turn_id or self.prompt_id

    @property
    def folder(self) -> Path:
        return Path(next(iter(self.workspace_roots), None) or self.cwd or ".")

    @property
    def folders(self) -> list[Path]:
        """Every folder that the conversation may be about."""
        named = (*self.workspace_roots, self.cwd, os.environ.get("CLAUDE_PROJECT_DIR"))
        return [Path(each) for each in named if each] or [self.folder]

    @property
    def opened_in(self) -> Path:
        """Where the conversation began: `cwd` follows the agent into other folders."""
        opened = os.environ.get("CLAUDE_PROJECT_DIR")
        return Path(opened) if opened and self.folder.is_relative_to(opened) else self.folder

    def answer(self) -> str:
        if self.last_assistant_message is not msgspec.UNSET:
            return self.last_assistant_message or ""
        if self.hook_event_name in CLAUDE_EVENTS and self.transcript_path:
            # Earlier versions of Claude Code give only the transcript.
            return transcripts.last_answer(Path(self.transcript_path).expanduser())
        return self.text or ""

    def output(self, context: str) -> str:
        """What to print so that the agent is told `context`, which may be empty."""
        if self.hook_event_name not in CURSOR_EVENTS:
            return context
        proceed = {"continue": True} if self.moment == "prompt" else {}
        return json.dumps(proceed | ({"additional_context": context} if context else {}))


def read_event(raw: bytes) -> HookEvent:
    try:
        # JavaScript can write half of a surrogate pair, which only this decoder accepts.
        return msgspec.convert(json.loads(raw.decode("utf-8-sig", "replace")), HookEvent)
    except (ValueError, msgspec.ValidationError) as error:
        raise Invalid(f"stdin is not a hook event: {error}") from None
