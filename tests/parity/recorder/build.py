"""Turns a case's graph into a real LangGraph graph."""

import asyncio
import operator
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AnyMessage, HumanMessage, RemoveMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphBubbleUp
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES, add_messages
from langgraph.types import Command, Overwrite, Send, interrupt

from case import Graph, Int, Json, Node

EMPTY: Json = {"log": [], "total": 0, "last": "", "flag": 0, "messages": []}
SETTLE_TURNS = 3000


class State(TypedDict, total=False):
    log: Annotated[list[str], operator.add]
    total: Annotated[int, operator.add]
    last: str
    flag: int
    messages: Annotated[list[AnyMessage], add_messages]


class SubgraphState(State, total=False):
    journal: Annotated[list[Json], operator.add]  # the subgraph's own updates, in applied order


class NodeFailure(Exception):
    """Raised by a node's `fail`."""


class Quirk(Exception):
    """The case depends on a LangGraph accident; the argument is its name in SEMANTICS.md."""


def values(state: Json) -> Json:
    full: Json = {field: state.get(field, default) for field, default in EMPTY.items()}
    return full | {"messages": [[m.id, m.content] for m in full["messages"]]}


def to_message(op: Json) -> HumanMessage | RemoveMessage:
    if op["op"] == "put":
        return HumanMessage(op["text"], id=op["id"])
    return RemoveMessage(id=op.get("id", REMOVE_ALL_MESSAGES))


def from_message(message: AnyMessage | RemoveMessage) -> Json:
    if not isinstance(message, RemoveMessage):
        return {"op": "put", "id": message.id, "text": message.content}
    return {"op": "remove_all"} if message.id == REMOVE_ALL_MESSAGES else {"op": "remove", "id": message.id}


def to_native(update: Json) -> Json:
    native = {field: update[field] for field in EMPTY if field in update}
    if "messages" in native:
        native["messages"] = [to_message(op) for op in native["messages"]]
    return native | {field: Overwrite(native[field]) for field in update.get("overwrite", [])}


def from_native(native: Json) -> Json:
    update = {field: native[field] for field in EMPTY if field in native}
    if "messages" in update:
        update["messages"] = [from_message(m) for m in update["messages"]]
    if replaced := [field for field, value in update.items() if isinstance(value, Overwrite)]:
        update |= {field: update[field].value for field in replaced} | {"overwrite": replaced}
    return update


def evaluate(expr: Int, seen: Json) -> int:
    if isinstance(expr, int):
        return expr
    value = seen[expr["of"]]
    number: int = len(value) if isinstance(value, list) else value
    if "at_least" in expr:
        return int(number >= expr["at_least"])
    return int(number % expr["mod"] + expr.get("plus", 0))


def vertex(name: str) -> str:
    ends: dict[str, str] = {"START": START, "END": END}
    return ends.get(name, name)


def plain_update(node: Node, given: Any, runs: Counter[str]) -> Json:
    name, writes = node["name"], node.get("writes", {})
    key, seen = (f"{name}#{given}", EMPTY | {"total": given}) if node.get("worker") else (name, values(given))
    stamp = f"{key}:{seen['total']}:{len(seen['log'])}:{seen['last']}:{seen['flag']}:{len(seen['messages'])}"
    runs[key] += 1
    lines = [stamp] if writes.get("log") else []
    if node.get("only", given) == given:
        if runs[key] <= node.get("fail", 0):
            raise NodeFailure(key)
        lines += [f"{key}={interrupt(f'{stamp}?{i}')}" for i in range(node.get("interrupts", 0))]

    update: Json = {field: evaluate(writes[field], seen) for field in ("total", "flag") if field in writes}
    if lines:
        update["log"] = lines
    if writes.get("last"):
        update["last"] = f"{name}{seen['total']}"
    for op in writes.get("messages", []):
        if op["op"] == "remove_seen":
            if op["id"] not in dict(seen["messages"]):
                continue
            op = op | {"op": "remove"}
        update.setdefault("messages", []).append(op | {"text": stamp} if op["op"] == "put" else op)
    return update | {"overwrite": writes.get("overwrite", [])}


async def subgraph_update(child: Any, given: Json) -> Json:
    """Runs a real subgraph and folds its own writes, and nothing else, into one update."""
    final = await child.ainvoke({field: given[field] for field in EMPTY if field in given})
    journal = final["journal"]
    update: Json = {"overwrite": sorted({field for entry in journal for field in entry["overwrite"]})}
    for field in EMPTY:
        if parts := [entry[field] for entry in journal if field in entry]:
            whole = field in ("last", "flag", *update["overwrite"])
            update[field] = final[field] if whole else sum(parts[1:], parts[0])
    merged = add_messages(given["messages"], to_native(update).get("messages", []))
    if merged != final["messages"]:
        raise Quirk("message-batch")
    return update


def action(node: Node, runs: Counter[str], nested: bool) -> Callable[[Any], Any]:
    child = build(node["graph"], runs, None) if "graph" in node else None

    async def run(given: Any) -> Any:
        try:
            update = await subgraph_update(child, given) if child else plain_update(node, given, runs)
        except GraphBubbleUp:
            raise
        except Exception:
            # A failure cancels unfinished siblings. Event-loop turns let them finish without a clock.
            for _ in range(SETTLE_TURNS):
                await asyncio.sleep(0)
            raise
        native = to_native(update) | ({"journal": [update]} if nested else {})
        if "goto" not in node:
            return native
        seen = EMPTY | {"total": given} if node.get("worker") else values(given)
        targets = node["goto"]["choices"][evaluate(node["goto"]["on"], seen)]
        return Command(update=native, goto=[vertex(name) for name in targets])

    return run


def router(edge: Json, number: int) -> Callable[[Any], Any]:
    async def route(state: Any) -> Any:
        seen = values(state)
        if edge["kind"] != "send":
            return edge["labels"][evaluate(edge["on"], seen)]
        payloads = edge["payloads"][: evaluate(edge.get("count", len(edge["payloads"])), seen)]
        return [Send(edge["to"], evaluate(payload, seen)) for payload in payloads]

    route.__name__ = f"route_{number}"  # the routers of one node need distinct names
    return route


def build(graph: Graph, runs: Counter[str], saver: BaseCheckpointSaver[str] | None) -> Any:
    """Compiles the root graph, or with no saver a subgraph, which inherits its parent's."""
    builder: Any = StateGraph(State if saver else SubgraphState)
    for node in graph["nodes"]:
        targets = sorted({vertex(name) for choice in node.get("goto", {}).get("choices", []) for name in choice})
        run = action(node, runs, nested=saver is None)
        builder.add_node(node["name"], run, defer=node.get("defer", False), destinations=tuple(targets) or None)
    for number, edge in enumerate(graph["edges"]):
        match edge["kind"]:
            case "edge":
                for target in edge["to"]:
                    builder.add_edge(vertex(edge["from"]), vertex(target))
            case "join":
                builder.add_edge(edge["from"], edge["to"])
            case "send":
                builder.add_conditional_edges(vertex(edge["from"]), router(edge, number), [edge["to"]])
            case _:
                paths = {label: vertex(target) for label, target in edge["map"].items()}
                builder.add_conditional_edges(vertex(edge["from"]), router(edge, number), paths)
    return builder.compile(
        saver, interrupt_before=graph.get("interrupt_before"), interrupt_after=graph.get("interrupt_after")
    )
