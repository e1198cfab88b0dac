"""Which server takes a command: the only one, a slot's owner, or the one that Sentinel names."""

import time
from typing import Any

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import ResponseError

from memd.connection.address import Address
from memd.connection.node import Command, Node
from memd.errors import Unavailable

# A primary that Sentinel has replaced goes on taking writes for a while, and says nothing.
SENTINEL_ANSWER_LASTS = 1.0


class Topology:
    """One server, which never moves."""

    kind = "single"

    def __init__(self, address: Address) -> None:
        self.address = address
        self.primaries: list[Node] = []
        self.fresh_until = 0.0
        self._nodes: dict[tuple[str, int], Node] = {}

    def node_for(self, command: Command) -> Node:
        return self.primaries[0]

    def node_at(self, host: str, port: int) -> Node:
        if (host, port) not in self._nodes:
            self._nodes[host, port] = Node(self.address.options | {"host": host, "port": port})
        return self._nodes[host, port]

    def doubt(self, node: Node) -> None:
        """Look again before the next command, and ask this node last."""
        self.fresh_until = 0.0

    async def refresh(self) -> None:
        self.fresh_until = float("inf")

    async def close(self) -> None:
        for node in (*self.primaries, *self._nodes.values()):
            await node.close()


class Watched(Topology):
    """Servers that are found by asking any one of several informants."""

    def __init__(self, address: Address, informants: list[Node]) -> None:
        super().__init__(address)
        self._informants = informants

    def doubt(self, node: Node) -> None:
        super().doubt(node)
        self._informants.sort(key=lambda informant: informant is node)

    async def close(self) -> None:
        await super().close()
        for node in self._informants:
            await node.close()

    async def _ask(self, *question: str) -> tuple[Node, Any]:
        problem = ""
        for node in list(self._informants):
            try:
                [answer] = await node.exchange([question])
            except Unavailable as error:
                problem = str(error)
            else:
                if answer and not isinstance(answer, ResponseError):
                    return node, answer
                problem = f"{node.name} knows of no primary" + (f": {answer}" if answer else "")
            self.doubt(node)
        raise Unavailable(problem)


class Sentinel(Watched):
    kind = "sentinel"

    async def refresh(self) -> None:
        _, (host, port) = await self._ask(
            "SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.address.service
        )
        self.primaries = [self.node_at(host.decode(), int(port))]
        self.fresh_until = time.monotonic() + SENTINEL_ANSWER_LASTS


class Cluster(Watched):
    kind = "cluster"
    _owners: list[Node]

    def node_for(self, command: Command) -> Node:
        return self._owners[_slot(command)]

    async def refresh(self) -> None:
        asked, ranges = await self._ask("CLUSTER", "SLOTS")
        owners = [asked] * REDIS_CLUSTER_HASH_SLOTS
        for first, last, *members in ranges:
            # An empty host means "the one that you reached me on".
            nodes = [
                self.node_at(host.decode() if host else asked.host, port)
                for host, port, *_ in members
            ]
            owners[first : last + 1] = [nodes[0]] * (last + 1 - first)
            self._informants += [node for node in nodes if node not in self._informants]
        self._owners = owners
        self.primaries = list(dict.fromkeys(owners))
        self.fresh_until = float("inf")


async def discover(address: Address) -> Topology:
    topology: Topology
    if address.sentinels:
        topology = Sentinel(address, [Node(options) for options in address.sentinels])
    else:
        seed = Node(address.options)
        [slots] = await seed.exchange([("CLUSTER", "SLOTS")])
        if isinstance(slots, ResponseError):
            topology = Topology(address)
            topology.primaries = [seed]
        else:
            topology = Cluster(address, [seed])
    try:
        await topology.refresh()
    except BaseException:
        await topology.close()
        raise
    return topology


def _slot(command: Command) -> int:
    """The slot of the first key. For a command with no key, any slot will do."""
    name = command[0]
    if name in ("XREAD", "XREADGROUP"):
        position = command.index("STREAMS") + 1
    elif name in ("EVALSHA", "EVAL"):
        position = 3
    elif name in ("XGROUP", "XINFO", "MEMORY", "OBJECT"):
        position = 2
    else:
        position = 1
    key = command[position] if position < len(command) else b""
    return key_slot(key if isinstance(key, bytes) else str(key).encode())
