"""Has LangChain's agent chat on one thread, `chat`, which the example `from_langgraph` imports.

Usage: long_chat.py FILE TURNS
"""

import sys
from pathlib import Path

from generate import agent, at, open_sqlite

if __name__ == "__main__":
    with open_sqlite(Path(sys.argv[1])) as (saver, _):
        graph = agent(saver)
        for turn in range(int(sys.argv[2])):
            graph.invoke({"messages": [{"role": "user", "content": f"{turn:-<100}"}]}, at("chat"))
