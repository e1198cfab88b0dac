"""Every Redis key that memd uses. Nothing else spells one."""

import secrets
from urllib.parse import quote


class Keys:
    """The keys that all spaces share."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.events = f"{prefix}:events"
        self.requests = f"{prefix}:requests"
        self.dead = f"{prefix}:dead"
        self.dead_index = f"{prefix}:dead:index:{{{self.dead}}}"
        self.spaceless_events = f"{prefix}:dead:events"
        self.spaceless_deadlines = f"{prefix}:dead:deadlines"
        self.reply_deadlines = f"{prefix}:reply-deadlines"
        self.workers = f"{prefix}:workers"
        self.tokens = f"{prefix}:tokens"
        self.scrub = f"{prefix}:scrub"
        self.vectors = f"{prefix}:vector:"  # What the Query Engine indexes begins with this.
        # These share the events stream's slot, so that one script can schedule and delete.
        beside_events = f"{{{self.events}}}"
        self.reader = f"{prefix}:reader:{beside_events}"
        self.spaces = f"{prefix}:spaces:{beside_events}"
        self.waiting = f"{prefix}:waiting:{beside_events}"
        self.changed = f"{prefix}:changed:{beside_events}"
        self.mqtt_lease = f"{prefix}:mqtt:lease:{beside_events}"
        self.mqtt_receipts = f"{prefix}:mqtt:receipts:{beside_events}"
        self.mqtt_routes = f"{prefix}:mqtt:routes:{beside_events}"
        self.mqtt_state = f"{prefix}:mqtt:state:{beside_events}"
        self._beside_events = beside_events

    def schedule(self, name: str) -> tuple[str, str, str, str]:
        """A schedule's due spaces, lease deadlines, lease holders and wake-up list."""
        head, tail = f"{self.prefix}:{name}", self._beside_events
        return (
            f"{head}:due:{tail}",
            f"{head}:leases:{tail}",
            f"{head}:holders:{tail}",
            f"{head}:wake:{tail}",
        )

    def replies(self, name: str) -> str:
        return f"{self.prefix}:replies:{name}"

    def mqtt_mailbox(self) -> str:
        """A new `reply_to`. All are in one slot, so that one XREAD can wait for them."""
        return f"mqtt:{self._beside_events}:{secrets.token_hex(12)}"

    def worker_counts(self, worker: str) -> str:
        return f"{self.workers}:{worker}"

    def worker_serves(self, worker: str) -> str:
        return f"{self.workers}:{worker}:serves"

    def search_index(self, dimensions: int) -> str:
        return f"{self.prefix}:index:{dimensions}"

    def space(self, name: str) -> "SpaceKeys":
        return SpaceKeys(self.prefix, name)


class SpaceKeys:
    """One space's keys. All carry its hash tag; `memd.store.space` says what each holds."""

    def __init__(self, prefix: str, name: str) -> None:
        self._base = base = f"{prefix}:{{{_encode(name)}}}:"
        self.state = base + "state"
        self.inbox = base + "inbox"
        self.outbox = base + "outbox"
        self.receipts = base + "receipts"
        self.changes = base + "changes"
        self.queue = base + "queue"
        self.turns = base + "turns"
        self.texts = base + "texts"
        self.names = base + "names"
        self.sessions = base + "sessions"
        self.speakers = base + "speakers"
        self.timeline = base + "timeline"
        self.expiry = base + "expiry"
        self.feedback = base + "feedback"
        self.corrections = base + "corrections"
        self.dead = base + "dead"
        self.forgotten = base + "forgotten"
        self.gaps = base + "gaps"
        self.lapsed = base + "lapsed"
        self.notes = base + "notes"
        self.occurrences = base + "occurrences"
        self.rows = base + "rows"
        self.terms = base + "terms"
        self.facets = base + "facets"
        self.relations = base + "relations"
        self.topics = base + "topics"
        self.annotations = base + "annotations"
        self.unread = base + "unread"
        self.unsummarised = base + "unsummarised"
        self.vector_names = base + "vector-names"
        self.relayed = base + "relayed"
        """The last entry of `changes` that the MQTT gateway has published."""

    def window(self, session: str) -> str:
        return f"{self._base}window:{_encode(session)}"

    def vectors(self, collection: str) -> str:
        return f"{self._base}vectors:{collection}"

    def vector(self, element: str) -> str:
        """One vector's hash, for the Query Engine."""
        return f"{self._base.replace(':{', ':vector:{')}{element}"

    def contents(self) -> list[str]:
        """The fixed keys that `forget all` erases: all but the state and the work in flight."""
        return [
            *(self.changes, self.turns, self.texts, self.names, self.sessions),
            *(self.speakers, self.timeline, self.expiry, self.feedback, self.dead),
            *(self.forgotten, self.gaps, self.lapsed, self.notes, self.occurrences),
            *(self.rows, self.terms, self.facets, self.relations, self.topics),
            *(self.annotations, self.unread, self.unsummarised, self.corrections),
        ]


def _encode(name: str) -> str:
    return quote(name, safe="")
