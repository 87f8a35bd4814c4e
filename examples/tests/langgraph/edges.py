"""Writes edges.sqlite: threads that stand where an import has to take care.

Usage: edges.py FILE
"""

import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send, interrupt

from generate import Json, Log, Model, Saver, at, chain, diary, form, logs, post, refund, weather


def agents(saver: Saver) -> None:
    """Stop LangChain's agent in several places."""
    approving = [HumanInTheLoopMiddleware[Any, Any](interrupt_on={"weather": {"allowed_decisions": ["approve"]}})]
    inner = create_agent(Model(), [weather, refund], middleware=approving)
    desk = chain(MessagesState, agent=inner).compile(saver)
    for text in ("Hello", "Weather?"):
        desk.invoke({"messages": [{"role": "user", "content": text}]}, at("agent inside"))

    @tool("refund")
    def failing(cents: int) -> str:
        """Fail to pay."""
        raise ConnectionError(cents)

    @tool("refund")
    def asking(cents: int) -> str:
        """Ask before paying."""
        return str(interrupt(f"Pay {cents}?"))

    for thread, second in (("tool failed", failing), ("tool asks", asking)):
        with suppress(ConnectionError):
            graph: Any = create_agent(Model(), [weather, second], checkpointer=saver)
            graph.invoke({"messages": "Refund."}, at(thread))


def decisions(saver: Saver) -> None:
    """Stop an agent after a person has decided, and before the tool has a result."""
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"cents": 70}}}
    other_tool = {"type": "edit", "edited_action": {"name": "weather", "args": {"city": "Rome"}}}
    reviews: Any = {"weather": True, "refund": {"allowed_decisions": ["approve", "edit"]}}

    @tool("refund")
    def failing(cents: int) -> str:
        """Fail to pay."""
        raise ConnectionError(cents)

    batched = [HumanInTheLoopMiddleware[Any, Any](interrupt_on=reviews)]
    graph: Any = create_agent(Model(), [weather, refund], middleware=batched, checkpointer=saver)
    for thread, decided, durability in (
        ("approved and edited", [{"type": "approve"}, edit], "sync"),
        ("edited on exit", [{"type": "reject", "message": "No."}, edit], "exit"),
        ("edited to another tool", [{"type": "approve"}, other_tool], "sync"),
    ):
        graph.invoke({"messages": "Refund."}, at(thread))
        answer: Any = Command(resume={"decisions": decided})
        graph.invoke(answer, at(thread), interrupt_before=["tools"], durability=durability)

    reply = graph.invoke({"messages": "Refund."}, at("updated under review"))["messages"][-1]
    reply.tool_calls[1]["args"] = {"cents": 70}
    graph.update_state(at("updated under review"), {"messages": [reply]}, "HumanInTheLoopMiddleware.after_model")

    per_call = [
        HumanInTheLoopMiddleware[Any, Any](interrupt_on={"refund": reviews["refund"]}, interrupt_mode="per_call")
    ]
    graph = create_agent(Model(), [weather, failing], middleware=per_call, checkpointer=saver)
    for thread in ("per call", "per call edited"):
        graph.invoke({"messages": "Refund."}, at(thread))
    with suppress(ConnectionError):
        graph.invoke(Command(resume=edit), at("per call edited"))


def tool_nodes(saver: Saver) -> None:
    """Stop in a tool of a `ToolNode` that is wired by hand."""

    @tool("refund")
    def asking(cents: int) -> str:
        """Ask before paying."""
        return str(interrupt(f"Pay {cents}?"))

    graph = chain(MessagesState, tools=ToolNode([asking])).compile(saver)
    for thread, count in (("one call asks", 1), ("two calls ask", 2)):
        calls = [{"id": f"call-{n}", "name": "refund", "args": {"cents": 5}} for n in range(count)]
        graph.invoke({"messages": [AIMessage("", tool_calls=calls)]}, at(thread))


def chats(saver: Saver) -> None:
    """Write chats whose list of messages does not only grow."""

    def reply(state: MessagesState) -> Json:
        old = [RemoveMessage(id=str(message.id)) for message in state["messages"][:-9]]
        return {"messages": [*old, AIMessage(f"Re: {state['messages'][-1].text}")]}

    window = chain(MessagesState, reply=reply).compile(saver)
    for turn in range(8):
        window.invoke({"messages": [("user", f"turn {turn}")]}, at("window"))
    with suppress(NotImplementedError, ValueError):
        window.invoke({"messages": "Hello"}, at("bad input"))
        window.invoke({"messages": [{"role": "pirate", "content": "Ahoy"}]}, at("bad input"))

    class Repeating(TypedDict):
        messages: Annotated[list[AIMessage], lambda old, new: [*old, *new]]

    same = chain(Repeating, reply=lambda _: {"messages": [AIMessage("Again", id="same")]}).compile(saver)
    for _ in range(3):
        same.invoke({"messages": []}, at("repeated ids"))


def steps(saver: Saver) -> None:
    """Stop in the middle of a step."""
    form(saver).invoke({"log": ["input"]}, at("command"))
    form(saver).invoke(Command(resume="Ada", update={"note": "by the caller"}), at("command"))
    for given in ({"log": ["one"], "rare": ["one"]}, None, {"log": ["two"], "rare": ["two"]}):
        diary(saver).invoke(given, at("delta on exit"), durability="exit")

    child = chain(Log, prepare=logs("prepare"), confirm=logs("confirm")).compile(interrupt_before=["confirm"])
    builder: StateGraph[Any] = StateGraph(Log)
    builder.add_node("child", child)
    builder.add_conditional_edges(START, lambda _: [Send("child", {"note": note}) for note in "ab"], ["child"])
    builder.compile(saver).invoke({"log": ["input"]}, at("sent subgraphs"))

    @task
    def pay() -> str:
        return "paid"

    def ask(_: Log) -> Json:
        return {"log": [pay().result(), interrupt("Name?")]}

    with_task = chain(Log, draft=logs("draft"), ask=ask, send=logs("send")).compile(saver)
    with_task.invoke({}, {"configurable": {"thread_id": "task"}})
    remembering = chain(Log, prepare=logs("prepare"), confirm=logs("confirm")).compile(checkpointer=True)
    chain(Log, draft=logs("draft"), child=remembering, send=logs("send")).compile(saver).invoke({}, at("remembers"))


class Opaque:
    """An object that only pickle can store."""


class Reversing:
    """Stands in for a cipher."""

    def encrypt(self, plaintext: bytes) -> tuple[str, bytes]:
        return "reversed", plaintext[::-1]

    def decrypt(self, ciphername: str, ciphertext: bytes) -> bytes:
        return ciphertext[::-1]


def main(path: Path) -> None:
    """Write the file, and leave it without a write-ahead log."""
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        for write in (agents, decisions, tool_nodes, chats, steps):
            write(SqliteSaver(connection))
        pickling = SqliteSaver(connection, serde=JsonPlusSerializer(pickle_fallback=True))
        post(pickling).invoke({"note": Opaque()}, at("pickled"))
        post(SqliteSaver(connection, serde=EncryptedSerializer(Reversing()))).invoke({}, at("encrypted"))
        connection.executescript("PRAGMA journal_mode=DELETE; VACUUM")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
