"""memd with the OpenAI Agents SDK: `python with_openai_agents.py MODEL "Where do I live?"`."""

import asyncio
import sys

from agents import Agent, Model, Runner, function_tool

import memd


async def answer(memory: memd.Memory, model: Model | str, user: str, text: str) -> str:
    chat = memory.bind(space=user, session="chat", agent="assistant")
    agent = Agent(
        name="assistant",
        model=model,
        instructions=f"What you remember, as records:\n{await chat.context(text)}",
        tools=[function_tool(tool) for tool in chat.tools()],
    )
    result = await Runner.run(agent, text)
    await chat.record(result.to_input_list())
    return result.final_output


async def main(model: str, text: str) -> None:
    async with memd.connect() as memory:
        print(await answer(memory, model, "ana", text))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
