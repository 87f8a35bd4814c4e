"""The fixtures of the `test_web_chat*.py` files, which load this as a plugin."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from chat_servers import Chat, HeldModel


@pytest.fixture
def chat(tmp_path: Path) -> Iterator[Chat]:
    chat = Chat(tmp_path / "data")
    yield chat
    chat.kill()


@pytest.fixture
def model() -> Iterator[HeldModel]:
    with HeldModel() as model:
        yield model
        model.shutdown()
