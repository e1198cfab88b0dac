"""memd with LangGraph: `python with_langgraph.py PROVIDER:MODEL "Where do I live?"`."""

import asyncio
import sys

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import memd


async def answer(memory: memd.Memory, model: BaseChatModel, user: str, text: str) -> str:
    chat = memory.bind(space=user, session="chat", agent="assistant")
    tools = chat.tools()
    remembered = SystemMessage(f"What you remember, as records:\n{await chat.context(text)}")

    async def think(state: MessagesState) -> MessagesState:
        reply = await model.bind_tools(tools).ainvoke([remembered, *state["messages"]])
        return {"messages": [reply]}

    graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode(tools))
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition)
    graph.add_edge("tools", "think")
    state = await graph.compile().ainvoke({"messages": [("user", text)]})
    await chat.record(state["messages"])
    return state["messages"][-1].text


async def main(model: str, text: str) -> None:
    from langchain.chat_models import init_chat_model

    async with memd.connect() as memory:
        print(await answer(memory, init_chat_model(model), "ana", text))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
