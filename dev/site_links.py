"""Check a built site: every link and anchor leads somewhere, and nothing loads from the network."""

from collections.abc import Collection
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    """The anchors and the addresses in an HTML file."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.ids: set[str] = set()
        self.addresses: dict[str, str] = {}  # the tag that holds each
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        self.ids.add(given.get("id", ""))
        if address := given.get("href") or given.get("src"):
            self.addresses[address] = tag


def faults(site: Path, not_built: Collection[Path] = ()) -> list[str]:
    """A line for each fault. Links to the pages in `not_built` are let pass."""
    pages, found = {path.resolve(): Page(path) for path in sorted(site.rglob("*.html"))}, []
    for path, page in pages.items():
        name = path.relative_to(site.resolve()).as_posix()
        for address, tag in page.addresses.items():
            url = urlsplit(address)
            if url.scheme or url.netloc:
                if tag != "a" and url.scheme != "data":
                    found.append(f"{name}: loads {address} from the network")
                continue
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            if target in not_built:
                continue
            if not target.exists() or not target.is_relative_to(site.resolve()):
                found.append(f"{name}: broken link to {address}")
            elif target in pages and unquote(url.fragment) not in pages[target].ids | {""}:
                found.append(f"{name}: no such anchor as {address}")
    return found
