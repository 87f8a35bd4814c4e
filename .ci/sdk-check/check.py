"""Checks what the strict server recorded against the types of the official SDKs.

usage: check.py FOLDER
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from anthropic.types import RawMessageStreamEvent
from anthropic.types import message_create_params as messages
from anthropic.types.beta import BetaRawMessageStreamEvent
from anthropic.types.beta import message_create_params as beta_messages
from openai.types import EmbeddingCreateParams
from openai.types.chat import ChatCompletionChunk
from openai.types.chat import completion_create_params as chat
from openai.types.responses import ResponseStreamEvent
from openai.types.responses import response_create_params as responses

from shapes import event_faults, request_faults

Json = dict[str, Any]

CHAT = "/v1/chat/completions"
RESPONSES = "/v1/responses"
MESSAGES = "/v1/messages"
BETA_MESSAGES = "/v1/messages with a beta"
EMBEDDINGS = "/v1/embeddings"

# For each API, the types of a request without and with a stream.
REQUESTS: dict[str, tuple[Any, Any]] = {
    CHAT: (chat.CompletionCreateParamsNonStreaming, chat.CompletionCreateParamsStreaming),
    RESPONSES: (responses.ResponseCreateParamsNonStreaming, responses.ResponseCreateParamsStreaming),
    MESSAGES: (messages.MessageCreateParamsNonStreaming, messages.MessageCreateParamsStreaming),
    BETA_MESSAGES: (beta_messages.MessageCreateParamsNonStreaming, beta_messages.MessageCreateParamsStreaming),
    EMBEDDINGS: (EmbeddingCreateParams, EmbeddingCreateParams),
}
EVENTS: dict[str, Any] = {
    CHAT: ChatCompletionChunk,
    RESPONSES: ResponseStreamEvent,
    MESSAGES: RawMessageStreamEvent,
    BETA_MESSAGES: BetaRawMessageStreamEvent,
}

OPENAI_MODEL = re.compile(r"gpt-|o\d")
CLAUDE_WITHOUT_SAMPLING = re.compile(r"claude-[a-z]+-(4-[7-9]|[5-9])\b")


class Check:
    def __init__(self) -> None:
        self.faults: list[str] = []
        self.checked: Counter[str] = Counter()
        self.set_aside: Counter[str] = Counter()

    def exchange(self, name: str, exchange: Json) -> None:
        body, events = exchange["body"], exchange["events"]
        api = BETA_MESSAGES if exchange["route"] == MESSAGES and exchange["betas"] else exchange["route"]
        model = body.get("model", "")
        if api == CHAT and not OPENAI_MODEL.match(model):
            deltas = [choice["delta"] for event in events for choice in event["choices"]]
            replies = [message for message in body["messages"] if message["role"] == "assistant"]
            self._set_aside_other_vendors(replies + deltas)
        if api in (MESSAGES, BETA_MESSAGES) and not CLAUDE_WITHOUT_SAMPLING.match(model):
            self._set_aside(body, ["temperature", "top_p"], "which the SDK has dropped and earlier models take")

        faults = request_faults(REQUESTS[api][body.get("stream") is True], body)
        self.checked[f"requests to {api}"] += 1
        for event in events:
            # Anthropic's SDK skips a ping before it gives events their types.
            if event != {"type": "ping"}:
                faults += [f"in the reply, {fault}" for fault in event_faults(EVENTS[api], event)]
                self.checked[f"events from {api}"] += 1
        self.faults += [f"{name} ({api}, {model}): {fault}" for fault in faults]

    def require_every_api(self) -> None:
        wanted = [f"requests to {api}" for api in REQUESTS] + [f"events from {api}" for api in EVENTS]
        self.faults += [f"no {what} were recorded" for what in wanted if not self.checked[what]]

    def _set_aside_other_vendors(self, replies: list[Json]) -> None:
        """Other vendors add these to Chat Completions. They are faults in a request to OpenAI's own models."""
        for reply in replies:
            self._set_aside(reply, ["reasoning", "reasoning_content", "reasoning_details"], "of other vendors")
            for call in reply.get("tool_calls", []):
                self._set_aside(call, ["extra_content"], "of Gemini")

    def _set_aside(self, holder: Json, fields: list[str], whose: str) -> None:
        for field in fields:
            if field in holder:
                del holder[field]
                self.set_aside[f"{field}, {whose}"] += 1


def main(folder: Path) -> int:
    check = Check()
    for file in sorted(folder.glob("*.json")):
        check.exchange(file.name, json.loads(file.read_text()))
    check.require_every_api()
    for what, count in sorted(check.checked.items()):
        print(f"checked {count} {what}")
    for what, count in sorted(check.set_aside.items()):
        print(f"not checked: {count} of {what}")
    for fault in check.faults:
        print(fault, file=sys.stderr)
    return 1 if check.faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
