"""`python run.py docs`: build the book and the API reference as a site in _docs, and check its links."""

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from common import ROOT
from site_browser import CHROMIUM, browsing, layout_faults, server_of
from site_links import faults
from site_pages import Pages, sources

PROJECT, SITE = ROOT / "_proc", ROOT / "_docs"
QUARTO_HOME = ROOT / ".venv" / "quarto"


def installed_quarto() -> list[str] | None:
    """The command that starts Quarto. nbdev's own build is not used: without Quarto it runs sudo and curl."""
    if quarto := shutil.which("quarto"):
        return [quarto]
    if (micromamba := shutil.which("micromamba")) and any((QUARTO_HOME / "conda-meta").glob("quarto-*.json")):
        return [micromamba, "run", "-p", str(QUARTO_HOME), "quarto"]
    return None


def find_quarto() -> list[str]:
    if not installed_quarto() and (micromamba := shutil.which("micromamba")):
        print(f"Installing Quarto from conda-forge into {QUARTO_HOME}. This happens once.", flush=True)
        create = ["create", "-y", "-q", "-p", str(QUARTO_HOME), "--override-channels", "-c", "conda-forge"]
        subprocess.call([micromamba, *create, "quarto=1.9"])
    advice = "The site needs Quarto. Install it from https://quarto.org/docs/get-started/ and run this again."
    return installed_quarto() or sys.exit(advice)


def render(pages: Pages, chosen: list[str], project: Path, site: Path) -> None:
    """Render all pages into `site`, or add the chosen ones to it."""
    quarto = find_quarto()
    shutil.rmtree(project, ignore_errors=True)
    for name, content in pages.files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(content)
    if chosen and site.exists():
        shutil.copytree(site, project / "_site")
    if subprocess.call([*quarto, "render", *chosen, "--no-clean"], cwd=project):
        sys.exit("Quarto failed: its message is above.")
    shutil.rmtree(site, ignore_errors=True)
    (project / "_site").rename(site)
    index = site / "search.json"
    # Quarto puts a page's own entry above its sections, which would hide the name that was searched for.
    found = [entry for entry in json.loads(index.read_bytes()) if not re.fullmatch(r"api/\w+\.html", entry["href"])]
    entries = {entry["objectID"]: entry for entry in [*found, *pages.search_entries()]}
    index.write_text(json.dumps(list(entries.values())))


def build(only: list[str], in_browser: bool) -> list[str]:
    """Render all pages, or those whose path holds one of the given words, and return what is wrong with the site."""
    pages = Pages(sources())
    built = {page: Path(page).with_suffix(".html") for page in pages.titles}
    chosen = [page for page in built if any(word in page for word in only)]
    if only and not chosen:
        sys.exit(f"No page's path holds {' or '.join(only)}.")
    render(pages, chosen, PROJECT, SITE)
    found = pages.broken + faults(SITE, {SITE / name for name in built.values() if only and not (SITE / name).exists()})
    if in_browser:
        with browsing(SITE) as tab:
            found += [fault for page in chosen or built for fault in layout_faults(tab, built[page].as_posix())]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(prog="python run.py docs", description=__doc__)
    parser.add_argument("only", nargs="*", help="render only the pages whose path holds one of these, such as 2_crc")
    parser.add_argument("--serve", action="store_true", help="serve the site on this computer, building it if absent")
    parser.add_argument("--browser", action="store_true", help="also check each rendered page's layout in Chromium")
    args = parser.parse_args()
    if args.browser and not CHROMIUM:
        sys.exit("--browser needs chromium on PATH.")
    found = build(args.only, args.browser) if args.only or not (args.serve and SITE.exists()) else []
    print(*found, f"The site is in {SITE}, with {len(found) or 'no'} faults", sep="\n")
    if not args.serve:
        print("Search needs a web server: python run.py docs --serve")
        return bool(found)
    with server_of(SITE) as server:
        print(f"Open http://127.0.0.1:{server.server_port}/ and press Ctrl-C to stop.", flush=True)
        try:
            server.serve_forever()
        except KeyboardInterrupt:
            return bool(found)
    return 0


if __name__ == "__main__":
    sys.exit(main())
