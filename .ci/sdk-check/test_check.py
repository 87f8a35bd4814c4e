"""The check can fail."""

import io
import tempfile
import unittest
from contextlib import redirect_stderr
from pathlib import Path

from check import CHAT, MESSAGES, RESPONSES, Check, Json, main

USER = {"role": "user", "content": "Hi"}
SOUND: dict[str, Json] = {
    CHAT: {"model": "gpt-5.4", "messages": [USER]},
    RESPONSES: {"model": "gpt-6-sol", "input": [USER], "store": False},
    MESSAGES: {"model": "claude-opus-5-6", "messages": [USER], "max_tokens": 9},
}


def faults(route: str, changes: Json, betas: str = "", event: Json | None = None) -> str:
    check = Check()
    events = [event] if event else []
    check.exchange("case", {"route": route, "betas": betas, "body": SOUND[route] | changes, "events": events})
    return "\n".join(check.faults)


class CheckTest(unittest.TestCase):
    def test_a_sound_request_passes(self) -> None:
        for route in SOUND:
            self.assertEqual(faults(route, {}), "")
            self.assertEqual(faults(route, {"stream": True}), "")

    def test_an_unknown_key_fails(self) -> None:
        for route in SOUND:
            self.assertIn("colour", faults(route, {"colour": "red"}))

    def test_a_fault_deep_in_an_iterable_fails(self) -> None:
        messages = [{"role": "user", "content": [{"type": "text", "text": "Hi", "colour": "red"}]}]
        self.assertIn("colour", faults(CHAT, {"messages": messages}))
        self.assertIn("colour", faults(MESSAGES, {"messages": messages}))

    def test_a_missing_key_fails(self) -> None:
        self.assertIn("strict", faults(RESPONSES, {"tools": [{"type": "function", "name": "f", "parameters": {}}]}))

    def test_a_value_is_not_converted(self) -> None:
        self.assertIn("max_tokens", faults(MESSAGES, {"max_tokens": "9"}))

    def test_a_beta_field_needs_a_beta(self) -> None:
        changes = {"thinking": {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}}
        self.assertIn("block_binding", faults(MESSAGES, changes))
        self.assertEqual(faults(MESSAGES, changes, "thinking-binding-controls-2026-08-01"), "")

    def test_another_vendors_field_fails_on_openais_models(self) -> None:
        changes = {"messages": [{"role": "assistant", "content": "Hi", "reasoning_content": "Hm"}]}
        self.assertIn("reasoning_content", faults(CHAT, changes))
        self.assertEqual(faults(CHAT, changes | {"model": "deepseek-chat"}), "")

    def test_a_temperature_fails_on_current_claude(self) -> None:
        self.assertIn("temperature", faults(MESSAGES, {"temperature": 0.5}))
        self.assertEqual(faults(MESSAGES, {"temperature": 0.5, "model": "claude-haiku-4-5"}), "")

    def test_a_wrong_event_fails(self) -> None:
        event = {"type": "content_block_stop", "index": 0}
        self.assertEqual(faults(MESSAGES, {}, event=event), "")
        self.assertIn("colour", faults(MESSAGES, {}, event=event | {"colour": "red"}))
        self.assertIn("sequence_number", faults(RESPONSES, {}, event={"type": "error", "message": "No"}))

    def test_an_empty_folder_fails(self) -> None:
        with tempfile.TemporaryDirectory() as folder, redirect_stderr(io.StringIO()) as printed:
            self.assertEqual(main(Path(folder)), 1)
        self.assertIn("no requests to /v1/responses were recorded", printed.getvalue())
