"""Serve a built site on this computer, and check in Chromium what only a browser can see."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any

from playwright.sync_api import Page, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
WIDTHS = 1280, 390  # a laptop and a phone
LAYOUT_FAULTS = """async () => {
  document.querySelectorAll("main details").forEach((fold) => (fold.open = true));
  await document.fonts.ready;
  for (const frame of [1, 2, 3]) await new Promise(requestAnimationFrame);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const named = (part) => (part.querySelector("annotation") ?? part).textContent.replace(/\\s+/g, " ").slice(0, 60);
  const edge = document.querySelector("main").getBoundingClientRect().right + 3;
  const scrolls = (part) => part.closest("[data-scrolls]")?.getBoundingClientRect().right <= edge;
  const cut = all("main :is(table, img, .katex .base)").filter((part) => part.getBoundingClientRect().right > edge);
  const undrawn = all("main .math").filter((part) => !part.querySelector(".katex") || /#cc0000/.test(part.innerHTML));
  return [
    ...(document.documentElement.scrollWidth > innerWidth ? ["the page is wider than the window"] : []),
    ...cut.filter((part) => !scrolls(part)).map((part) => `too wide, with no sign: ${named(part)}`),
    ...undrawn.map((part) => `could not draw ${named(part)}`),
  ];
}"""


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        """Do not print each request."""


def server_of(site: Path) -> ThreadingHTTPServer:
    return ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietFiles, directory=site))


@contextmanager
def browsing(site: Path) -> Iterator[Page]:
    """A tab in which addresses are relative to the site, and no other host can be reached."""
    offline = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with server_of(site) as server, sync_playwright() as playwright:
        Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=offline)
        try:
            yield browser.new_page(base_url=f"http://127.0.0.1:{server.server_port}/")
        finally:
            server.shutdown()


def layout_faults(tab: Page, page: str) -> list[str]:
    """A line for each formula that is not drawn, and for all that leaves the text's column without scrolling."""
    tab.goto(page, timeout=120_000)
    found = []
    for width in WIDTHS:
        tab.set_viewport_size({"width": width, "height": 800})
        found += [f"{page} at {width} px: {fault}" for fault in tab.evaluate(LAYOUT_FAULTS)]
    return found
