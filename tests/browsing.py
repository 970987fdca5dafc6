"""Driving the explorer in headless Chromium. The fixtures that use this are in conftest.py."""

import shutil
from contextlib import contextmanager

OFFLINE = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
NO_WEBGL = """{
  const { getContext } = HTMLCanvasElement.prototype;
  HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
    return kind.includes("webgl") ? null : getContext.call(this, kind, ...rest);
  };
}"""


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium")
    assert path, "the explorer's tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@contextmanager
def watched_page(browser):
    """A page that must log no error, and ask for nothing but files."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True), []
    page.set_default_timeout(60_000)
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request))
    yield page
    page.close()
    assert faults == []


def settled(page):
    page.wait_for_selector("main[aria-busy=false]")
    return page


def choose(page, menu, label):
    page.get_by_role("combobox", name=menu).select_option(label=label)
    settled(page)


def slide(page, slider, position):
    page.get_by_role("slider", name=slider, exact=True).fill(str(position))
    settled(page)


def press(page, button):
    page.get_by_role("button", name=button).first.click()
    settled(page)


def hover(page, x, y, pane=0):
    """Point at shares of a chart's width and height."""
    box = page.locator(".chart .nsewdrag").nth(pane).bounding_box()
    page.mouse.move(box["x"] + x * box["width"], box["y"] + (1 - y) * box["height"])


def read(page, kind="value"):
    texts = page.locator(f".pane:visible .{kind} dd").all_inner_texts()
    return [
        float(text.replace("−", "-").replace("no value", "nan").replace("–", "nan"))
        for text in texts
    ]


def shows(page, *exact):
    """Whether the panes show these numbers, correctly rounded to four digits or more."""
    rounded = [[float(f"{x:.{decimals}e}") for decimals in (3, 4, 5)] for x in exact]
    return all(shown in allowed for shown, allowed in zip(read(page), rounded, strict=True))
