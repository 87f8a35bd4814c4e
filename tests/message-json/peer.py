"""LangChain's and OpenAI's side of the tests in `message_json/python.rs`.

The argument names a command. It reads a JSON list from standard input, and prints one.
"""

import json
import sys
from collections.abc import Callable, Iterator
from typing import Any

from langchain_core.load import dumpd
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
    convert_to_openai_messages,
    message_to_dict,
    messages_from_dict,
)
from langchain_core.messages import content as blocks
from openai.types.chat import ChatCompletionMessage, ChatCompletionMessageParam
from pydantic import TypeAdapter

PNG = "iVBORw0KGgo="
PDF = "JVBERi0xLjcK"


def claude_reply() -> AIMessage:
    return AIMessage(
        [
            {"type": "thinking", "thinking": "Look it up.", "signature": "c2ln", "index": 0},
            {"type": "redacted_thinking", "data": "aGlkZGVu"},
            {"type": "text", "text": "One moment.", "citations": None},
            {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Oslo"}},
        ],
        id="run-1",
        tool_calls=[{"id": "toolu_1", "name": "weather", "args": {"city": "Oslo"}}],
        response_metadata={
            "id": "msg_1",
            "model_name": "claude-test",
            "model_provider": "anthropic",
            "stop_reason": "tool_use",
            "stop_sequence": None,
        },
        usage_metadata={
            "input_tokens": 30,
            "output_tokens": 9,
            "total_tokens": 39,
            "input_token_details": {"cache_read": 20, "cache_creation": 0},
        },
    )


def responses_reply() -> AIMessage:
    return AIMessage(
        [
            {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}]},
            {"type": "text", "text": "Adding.", "annotations": [], "id": "msg_2"},
            {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "add", "arguments": '{"a": 2}'},
        ],
        tool_calls=[{"id": "call_1", "name": "add", "args": {"a": 2}}],
        response_metadata={"id": "resp_1", "model_name": "gpt-test", "model_provider": "openai"},
    )


def in_standard_blocks(reply: AIMessage) -> AIMessage:
    metadata = {**reply.response_metadata, "output_version": "v1"}
    return reply.model_copy(update={"content": reply.content_blocks, "response_metadata": metadata})


def streamed_reply() -> BaseMessage:
    first = AIMessageChunk(content="Add", tool_call_chunks=[{"id": "c", "name": "add", "args": '{"a"', "index": 0}])
    second = AIMessageChunk(content="ing.", tool_call_chunks=[{"id": None, "name": None, "args": ": 2}", "index": 0}])
    return first + second


def conversation() -> list[BaseMessage]:
    raw_calls = [
        {"id": "good", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}},
        {"id": "bad", "type": "function", "function": {"name": "add", "arguments": '{"a": '}},
    ]
    return [
        claude_reply(),
        in_standard_blocks(claude_reply()),
        responses_reply(),
        in_standard_blocks(responses_reply()),
        streamed_reply(),
        AIMessage("", additional_kwargs={"tool_calls": raw_calls, "refusal": None}),
        AIMessage("", invalid_tool_calls=[{"id": None, "name": None, "args": None, "error": "no name"}]),
        SystemMessage("Be brief."),
        *convert_to_messages([{"role": "developer", "content": "Be kind."}]),
        HumanMessage("Summary.", id="h1", name="ada", additional_kwargs={"lc_source": "summarization"}),
        HumanMessage(
            content_blocks=[
                blocks.create_text_block("Look."),
                blocks.create_image_block(url="https://example.com/a.png"),
                blocks.create_image_block(base64=PNG, mime_type="image/png"),
                blocks.create_image_block(file_id="file-1"),
                blocks.create_file_block(base64=PDF, mime_type="application/pdf", filename="a.pdf"),
                blocks.create_audio_block(base64="UklGRg==", mime_type="audio/wav"),
                blocks.create_non_standard_block({"any": "thing"}),
            ]
        ),
        HumanMessage(
            [
                {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}", "detail": "low"}},
                {"type": "image", "source_type": "base64", "data": PNG, "mime_type": "image/png"},
                {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PDF}},
                {"cachePoint": {"type": "default"}},
            ]
        ),
        ToolMessage("No such city.", tool_call_id="toolu_1", name="weather", status="error", artifact={"code": 404}),
    ]


def forms(message: BaseMessage) -> list[Any]:
    return [message.model_dump(mode="json"), message_to_dict(message), dumpd(message)]


def langchain_samples(_: list[Any]) -> list[Any]:
    """Each sample in all its forms, with what LangChain takes for its text and its calls."""
    samples = []
    for message in conversation():
        calls = [*message.tool_calls, *message.invalid_tool_calls] if isinstance(message, AIMessage) else []
        ids = [call["id"] or "" for call in calls]
        samples.append({"forms": forms(message), "text": str(message.text), "calls": ids})
    return samples


def langchain_reload(written: list[Any]) -> list[Any]:
    """Loads each message in both ways, and gives it back in all its forms."""
    reloaded = []
    for each in written:
        [message] = messages_from_dict([{"type": each["type"], "data": each}])
        assert isinstance(message.content_blocks, list)
        # Only the first way loads a chunk.
        converted = message if isinstance(message, AIMessageChunk) else convert_to_messages([each])[0]
        reloaded.append([*forms(converted), message.model_dump(mode="json")])
    return reloaded


def openai_samples(_: list[Any]) -> list[Any]:
    """Replies as the SDK dumps them, and messages that LangChain converted for a request."""
    calls = [
        {"id": "1", "type": "function", "function": {"name": "add", "arguments": '{"a": 2'}},
        {"id": "2", "type": "custom", "custom": {"name": "shell", "input": "ls"}},
    ]
    replies: list[dict[str, Any]] = [{"content": "Hi."}, {"tool_calls": calls}, {"refusal": "No."}]
    dumped = [ChatCompletionMessage.model_validate({"role": "assistant", **each}).model_dump() for each in replies]
    history = [
        *convert_to_messages([{"role": "developer", "content": "Be kind."}]),
        HumanMessage(
            [
                {"type": "text", "text": "Look."},
                {"type": "image", "base64": PNG, "mime_type": "image/png"},
                {"type": "file", "base64": PDF, "mime_type": "application/pdf", "filename": "a.pdf"},
                {"type": "audio", "base64": "UklGRg==", "mime_type": "audio/wav"},
            ],
            name="ada",
        ),
        AIMessage("Adding.", tool_calls=[{"id": "1", "name": "add", "args": {"b": 1, "a": 2}}]),
        ToolMessage("3", tool_call_id="1"),
    ]
    return [*dumped, *convert_to_openai_messages(history)]


def openai_validate(written: list[Any]) -> list[Any]:
    """What the SDK's types keep of each message. They drop the fields that the API does not have."""

    def drained(value: Any) -> Any:
        # Lists are validated only as they are read.
        if isinstance(value, dict):
            return {key: drained(each) for key, each in value.items()}
        return [drained(each) for each in value] if isinstance(value, Iterator) else value

    adapter: TypeAdapter[ChatCompletionMessageParam] = TypeAdapter(ChatCompletionMessageParam)
    return [drained(adapter.validate_python(each)) for each in written]


COMMANDS: dict[str, Callable[[list[Any]], list[Any]]] = {
    "langchain-samples": langchain_samples,
    "langchain-reload": langchain_reload,
    "openai-samples": openai_samples,
    "openai-validate": openai_validate,
}

if __name__ == "__main__":
    json.dump(COMMANDS[sys.argv[1]](json.load(sys.stdin)), sys.stdout)
