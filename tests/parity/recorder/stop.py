"""Has LangGraph stop the cases' threads at random points, and records how they would have gone on.

Usage: python stop.py DATABASE SEED < cases.jsonl > stops.jsonl

DATABASE is a SQLite file or a postgres:// URL. Each case runs twice up to its stop. The threads of the first run stay
as they are, for an import. Those of the second go on, and give the expected results.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager
from random import Random
from typing import Any

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from build import Quirk
from case import Case, Json, dump
from record import REJECTED_WRITES, Recorder

MOST_RESUMES = 8


class Awaitable:
    """Lets a blocking saver serve an async run, so that the recorder can use both interfaces."""

    async def aget_tuple(self: Any, config: Any) -> Any:
        return self.get_tuple(config)

    async def alist(self: Any, config: Any, **options: Any) -> AsyncIterator[Any]:
        for checkpoint in list(self.list(config, **options)):
            yield checkpoint

    async def aput(self: Any, *arguments: Any, **options: Any) -> Any:
        return self.put(*arguments, **options)

    async def aput_writes(self: Any, *arguments: Any, **options: Any) -> None:
        self.put_writes(*arguments, **options)


def open_saver(database: str) -> AbstractContextManager[Any]:
    base = PostgresSaver if database.startswith("postgres") else SqliteSaver
    saver: Any = type("Saver", (Awaitable, base), {})
    opened: AbstractContextManager[Any] = saver.from_conn_string(database)
    return opened


def under(prefix: str, call: Json) -> Json:
    return call | {"thread": prefix + call["thread"]}


async def run_to_stop(case: Case, saver: Any, prefix: str, calls: list[Json], steps: int | None) -> Recorder:
    """Makes the calls. With `steps`, a recursion limit ends the last of them early."""
    recorder = Recorder(case, saver)
    for call in calls:
        if steps and call is calls[-1]:
            recorder.case = case | {"recursion_limit": steps}
        result = await recorder.checked(under(prefix, call))
    if result.get("error") in REJECTED_WRITES:
        raise Quirk("rejected-step")
    recorder.case = case
    return recorder


async def go_on(recorder: Recorder, prefix: str, threads: list[str], rest: list[Json]) -> list[Json]:
    """Looks at each thread, makes the rest of the script's calls, and then resumes each thread to its end."""
    made: list[Json] = []

    async def make(call: Json) -> Json:
        expected = await recorder.checked(under(prefix, call))
        made.append(call | {"expected": expected})
        if expected.get("error") in REJECTED_WRITES:
            raise Quirk("rejected-step")
        return expected

    try:
        for thread in threads:
            await make({"op": "get_state", "thread": thread})
            await make({"op": "history", "thread": thread})
        for call in rest:
            await make(call)
        for thread in threads:
            state = await make({"op": "get_state", "thread": thread})
            for _ in range(MOST_RESUMES):
                if not state["next"]:
                    break
                answers = {question.split(":")[0]: "later" for question in state["interrupts"]}
                state = await make({"op": "resume", "thread": thread} | ({"answers": answers} if answers else {}))
    except Quirk:
        pass  # What LangGraph does from here on is an accident, and no target.
    return made


async def stop(case: Case, saver: Any, random: Random) -> Json | None:
    """Gives None if the stop that was drawn rests on one of LangGraph's accidents."""
    runs = [index for index, call in enumerate(case["calls"]) if call["op"] not in ("get_state", "history")]
    if not runs:
        return None
    count = random.choice(runs) + 1
    steps = random.choice([None, None, None, 1, 2, 3])
    done, rest = case["calls"][:count], case["calls"][count:]
    stopped, continued = f"stopped {case['name']} ", f"continued {case['name']} "
    try:
        recorder = await run_to_stop(case, saver, continued, done, steps)
    except Quirk:
        return None
    await run_to_stop(case, saver, stopped, done, steps)
    counted = dict(recorder.runs)
    named = sorted({call["thread"] for call in done})
    threads = [thread for thread in named if recorder.history({"thread": continued + thread})]
    # After an early end, the rest of the script would answer questions that were never asked.
    calls = await go_on(recorder, continued, threads, [] if steps else rest)
    return {"name": case["name"], "prefix": stopped, "threads": len(threads), "runs": counted, "calls": calls}


async def main(database: str, seed: str) -> None:
    with open_saver(database) as saver:
        saver.setup()
        for line in sys.stdin:
            case = json.loads(line)
            if record := await stop(case, saver, Random(f"{seed} {case['name']}")):
                print(dump(record))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
