"""The diagrams of `tests/integration/diagrams.rs`, as Graphviz and the browser read them."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import Page

from chromium import FILES

SAMPLES = ["publish", "closed", "awkward", "nested"]
PICTURES = [FILES / f"{name}.svg" for name in SAMPLES] + sorted(Path(__file__).parents[2].glob("docs/images/*/*.svg"))
AWKWARD_TEXTS = [
    "end",
    "__graph__",
    "größe",
    "节点",
    '"<b>&amp;</b>"',
    r'"\\N \"]; }"',
    '"`**a**` $$b$$" | "fa:fa-car %%"',
    '"style a:#b; direction LR"',
    r'"two\nlines"',
    "note if note.starts_with('#') || note.is_empty()",
]


def text_of(svg: str) -> str:
    return " ".join((text.text or "").strip() for text in ElementTree.fromstring(svg).iterfind(".//{*}text"))


def graphviz(name: str) -> str:
    drawn = subprocess.run(["dot", "-Tsvg", FILES / f"{name}.dot"], capture_output=True, encoding="utf-8", check=True)
    assert [line for line in drawn.stderr.splitlines() if line.startswith(("Warning", "Error"))] == []
    return drawn.stdout


@pytest.mark.parametrize("name", SAMPLES)
def test_graphviz_draws_as_many_shapes_and_arrows_as_we_do(name: str) -> None:
    theirs, ours = graphviz(name), (FILES / f"{name}.svg").read_text(encoding="utf-8")
    assert theirs.count('class="edge"') == ours.count("data-from=")
    assert theirs.count('class="node"') + theirs.count('class="cluster"') == ours.count("data-node=")


def test_names_and_patterns_stay_text() -> None:
    for svg in (graphviz("awkward"), (FILES / "awkward.svg").read_text(encoding="utf-8")):
        assert [text for text in AWKWARD_TEXTS if text not in text_of(svg)] == []


def test_each_text_fits_its_box_and_no_boxes_overlap(page: Page) -> None:
    for picture in PICTURES:
        page.goto(picture.as_uri())
        faults = page.evaluate(
            """() => {
              const area = (element) => element.getBoundingClientRect();
              const holds = (a, b) => a.left <= b.left && b.right <= a.right;
              const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
              const parts = [...document.querySelectorAll("g:has(text)")];
              const boxOf = (part) => area([...part.querySelectorAll("rect")].at(-1));
              const fits = (part) => [...part.querySelectorAll("text")].every((text) => holds(boxOf(part), area(text)));
              const isClear = (part) => parts.every((other) => other === part || !meet(boxOf(part), boxOf(other)));
              if (parts.length === 0) return ["nothing is drawn"];
              return parts.filter((part) => !fits(part) || !isClear(part)).map((part) => part.textContent);
            }"""
        )
        assert faults == [], picture.name
