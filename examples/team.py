"""Three agents share one space, and each keeps a private one too.

python examples/team.py     # beside `memd serve`
"""

from dataclasses import dataclass

import anyio

import memd

TEAM = "trip-to-kyoto"


@dataclass
class Agent:
    name: str
    memory: memd.Memory

    @property
    def private(self) -> str:
        return f"{TEAM}/{self.name}"

    async def tell(self, text: str) -> None:
        await self.memory.publish(text, space=TEAM, speaker=self.name, agent=self.name)

    async def jot(self, text: str) -> None:
        await self.memory.publish(text, space=self.private, speaker=self.name, agent=self.name)

    async def ask(self, question: str) -> None:
        reply = await self.memory.recall(question, space=self.private, also=[TEAM], k=2)
        print(f"{self.name} asks: {question}")
        for note in reply.notes:
            print(f"  [{note.space}] {note.agent}: {note.text}")


async def main() -> None:
    async with memd.connect() as memory:
        flights, hotels, budget = (Agent(name, memory) for name in ("flights", "hotels", "budget"))
        await flights.tell("The flight lands in Osaka on 3 April at 9:40.")
        await hotels.tell("The hotel in Gion costs 180 euros a night.")
        await hotels.jot("The hotel manager would lower the cost to 150 euros if we ask.")
        await budget.jot("We have 2,000 euros left for the whole trip.")

        await hotels.ask("What does the hotel cost?")
        await budget.ask("What does the hotel cost?")


if __name__ == "__main__":
    anyio.run(main)
