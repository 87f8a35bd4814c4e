"""Checks that any page can be read, and used by keyboard."""

from playwright.sync_api import Locator, Page, expect

FAINT_TEXTS = """() => {
  // A canvas reads every notation of a colour, and lays translucent ones over each other.
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const luminance = (colors) => {
    for (const color of ["white", ...colors]) {
      canvas.fillStyle = color;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => linear(value / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const behind = (element) =>
    element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : [];
  const isFaint = (element, pseudo) => {
    const style = getComputedStyle(element, pseudo);
    const color = element instanceof SVGElement ? style.fill : style.color;
    const both = [luminance([...behind(element), color]), luminance(behind(element))];
    return style.opacity !== "1" || (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05) < 4.5;
  };
  const hasText = (element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
  const enabled = document.body.querySelectorAll(":not([aria-disabled=true])");
  const all = [...enabled].filter((each) => each.checkVisibility());
  const texts = all.filter((each) => hasText(each) && isFaint(each)).map((each) => each.textContent);
  const boxes = all.filter((each) => each.placeholder && (isFaint(each) || isFaint(each, "::placeholder")));
  return [...texts, ...boxes.map((box) => box.placeholder)];
}"""


def faint_texts(page: Page) -> list[str]:
    """Each visible text whose contrast with what is behind it is below 4.5:1, by the formula of WCAG."""
    return list(page.evaluate(FAINT_TEXTS))


def tab_to(page: Page, target: Locator, key: str = "Tab") -> None:
    expect(target).to_be_enabled()
    for _ in range(60):
        page.keyboard.press(key)
        if target.evaluate("target => target === document.activeElement"):
            return
    raise AssertionError(f"{key} does not reach {target}")
