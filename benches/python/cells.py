"""Python's LangGraph on the work of `src/work.rs`. `cells.py WORK` prints one cell's figures as JSON."""

import json
import operator
import sqlite3
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Annotated, Any, TypedDict

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.message import _messages_delta_reducer
from langgraph.types import Send

Figures = dict[str, float]

# Fewer than the Rust runners take, which can only flatter the cost of a step.
STEPS = 1_000
TURNS = 1_000
TASKS = 1_000
AGENT_TURNS = 100


def on_thread(thread: str) -> dict[str, Any]:
    return {"configurable": {"thread_id": thread}, "recursion_limit": 2_000_000}


def microseconds(expected: object, work: Callable[[], object]) -> float:
    began = time.perf_counter()
    result = work()
    took = time.perf_counter() - began
    if result != expected:
        sys.exit(f"the result is {result!r} and should be {expected!r}")
    return took * 1e6


@contextmanager
def sqlite(sync: str) -> Iterator[Any]:
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent.parent / "target") as folder:
        path = Path(folder, "bench.db")
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            saver = SqliteSaver(connection)
            saver.setup()
            connection.execute(f"PRAGMA synchronous = {sync}")
            yield saver


class Tally(TypedDict):
    count: int


def counter(saver: Any) -> Any:
    builder = StateGraph(Tally).add_node("add", lambda tally: {"count": tally["count"] + 1}).add_edge(START, "add")
    builder.add_conditional_edges("add", lambda tally: END if tally["count"] >= STEPS else "add", [END, "add"])
    return builder.compile(checkpointer=saver)


def count_updates(graph: Any, start: object, thread: str = "a", **options: str) -> int:
    return sum(1 for _ in graph.stream(start, on_thread(thread), stream_mode="updates", **options))


def count_streamed() -> Figures:
    graph = counter(None)
    count_updates(graph, {"count": STEPS - 50})
    return {"streamed, µs": microseconds(STEPS, lambda: count_updates(graph, {"count": 0})) / STEPS}


def count(saver: Any) -> Figures:
    graph = counter(saver)
    # Each step is stored before the next, as with the other runners.
    options = {"durability": "sync"} if saver else {}
    graph.invoke({"count": STEPS - 50}, on_thread("warm-up"), **options)
    took = microseconds(STEPS, lambda: graph.invoke({"count": 0}, on_thread("a"), **options)["count"])
    return {"step, µs": took / STEPS}


def warm(saver: Any) -> None:
    """Gives the write-ahead log its full size, as `Scratch::warm` does."""
    saver.conn.executescript("CREATE TABLE filler AS SELECT zeroblob(5000000); DROP TABLE filler")
    saver.conn.execute("PRAGMA wal_checkpoint = RESTART").fetchall()


def count_on_sqlite(sync: str) -> Figures:
    with sqlite(sync) as saver:
        warm(saver)
        return count(saver)


class Chat(TypedDict):
    # The channel that stores deltas, which is faster and far smaller than `add_messages`.
    messages: Annotated[list[Any], DeltaChannel(_messages_delta_reducer)]


def chat() -> Figures:
    def said_by(speaker: Any) -> Chat:
        return {"messages": [speaker("m" * 200, id=str(uuid.uuid4()))]}

    with sqlite("FULL") as saver:
        builder = StateGraph(Chat).add_node("reply", lambda _: said_by(AIMessage)).add_edge(START, "reply")
        graph = builder.compile(checkpointer=saver)

        def turn() -> int:
            return len(graph.invoke(said_by(HumanMessage), on_thread("a"), durability="sync")["messages"])

        times = [microseconds(2 * number + 2, turn) for number in range(TURNS)]
        pages, page_bytes = saver.conn.execute("SELECT * FROM pragma_page_count, pragma_page_size").fetchone()
    return {
        "turn 100, µs": median(times[49:100]),
        "turn 1,000, µs": median(times[-51:]),
        "1,000 turns, MB": pages * page_bytes / 1e6,
    }


class Batch(TypedDict):
    items: Annotated[list[str], operator.add]
    gathered: int


def fan_out() -> Figures:
    builder = StateGraph(Batch).add_node("name", lambda number: {"items": [str(number)]})
    builder.add_node("gather", lambda batch: {"gathered": len(batch["items"])}).add_edge("name", "gather")
    builder.add_conditional_edges(START, lambda _: [Send("name", number) for number in range(TASKS)], ["name"])
    graph = builder.compile()
    times = [microseconds(TASKS, lambda: graph.invoke({"items": []})["gathered"]) for _ in range(3)]
    streamed = [microseconds(TASKS + 1, lambda: count_updates(graph, {"items": []})) for _ in range(3)]
    return {"1,000 tasks, µs": median(times), "1,000 tasks streamed, µs": median(streamed)}


class ScriptedModel(GenericFakeChatModel):  # type: ignore[misc]
    def bind_tools(self, *_: Any, **__: Any) -> "ScriptedModel":
        return self


def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


def scripted_agent(saver: Any) -> Any:
    call = {"id": "1", "name": "add", "args": {"a": 2, "b": 3}}
    replies = (AIMessage(text, tool_calls=calls) for text, calls in cycle([("", [call]), ("It is 5.", [])]))
    return create_agent(ScriptedModel(messages=replies), tools=[add], checkpointer=saver)


def agent() -> Figures:
    graph = scripted_agent(InMemorySaver())

    def turn(thread: str) -> list[str]:
        messages = graph.invoke({"messages": [HumanMessage("2 + 3?")]}, on_thread(thread))["messages"]
        return [message.content for message in messages[2:]]

    times = [microseconds(["5", "It is 5."], partial(turn, str(thread))) for thread in range(AGENT_TURNS)]
    return {"turn, µs": median(times)}


def tool_loop(saver: Any) -> Any:
    """As in the Rust runners, two nodes stand in for the model and the tool."""

    def model(chat: MessagesState) -> dict[str, Any]:
        call = {"id": "1", "name": "add", "args": {"a": 2, "b": 3}}
        return {"messages": [AIMessage("", tool_calls=[call]) if len(chat["messages"]) == 1 else AIMessage("It is 5.")]}

    builder = StateGraph(MessagesState).add_node("model", model).add_edge(START, "model")
    builder.add_node("tools", lambda _: {"messages": [ToolMessage("5", tool_call_id="1")]}).add_edge("tools", "model")
    builder.add_conditional_edges("model", lambda chat: "tools" if len(chat["messages"]) == 2 else END, ["tools", END])
    return builder.compile(checkpointer=saver)


def stored_turn(make_graph: Callable[[Any], Any]) -> float:
    with sqlite("FULL") as saver:
        warm(saver)
        graph = make_graph(saver)

        def turn(thread: str) -> int:
            return count_updates(graph, {"messages": [HumanMessage("2 + 3?")]}, thread, durability="sync")

        return median(microseconds(3, partial(turn, str(thread))) for thread in range(AGENT_TURNS))


def stored_agent() -> Figures:
    return {"turn, µs": stored_turn(tool_loop), "turn of the prebuilt agent, µs": stored_turn(scripted_agent)}


CELLS: dict[str, Callable[[], Figures]] = {
    "step": lambda: count(None),
    "dressed-step": count_streamed,
    "memory": lambda: count(InMemorySaver()),
    "sqlite-full": lambda: count_on_sqlite("FULL"),
    "sqlite-normal": lambda: count_on_sqlite("NORMAL"),
    "chat": chat,
    "fan-out": fan_out,
    "agent": agent,
    "stored-agent": stored_agent,
}

if __name__ == "__main__":
    print(json.dumps(CELLS[sys.argv[1]]()))
