"""The site's pages, as Quarto is to read them: chapters, student copies of the assignments, the manual, the API."""

import ast
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import nbformat
from common import ROOT
from fastcore.nbio import dict2nb
from nbdev.process import NBProcessor
from site_api import address, api_pages, public_modules

from hsinb.tools.student_copies import read_notebook, student_copy

# A folder that is not named here gets a title from its name. The numbered parts come first, in order.
TITLES = {"2_crc": "2. CRC", "3_fpcrc": "3. FP-CRC", "assignments": "Assignments", "docs": "Manual"}
TITLES |= {"api": "API reference", "library": "Library"}
LINK = re.compile(r"(!?)\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\((?![a-z]+:|#)([^)\s#]+)(#[^)\s]*)?\)")
VERBATIM = re.compile(r"(^```.*?^```|\$\$.*?\$\$)", re.M | re.S)


def sources() -> dict[Path, str]:
    """The path in the site's project of each notebook and each page of the manual."""
    found = {path: path.relative_to(ROOT / "nbs") for path in (ROOT / "nbs").rglob("*.ipynb")}
    found |= {path: path.relative_to(ROOT) for path in (ROOT / "docs").glob("*.md")}
    return {path: name.as_posix() for path, name in sorted(found.items()) if "/." not in f"/{name.as_posix()}"}


def relative(target: str, page: str) -> str:
    return Path(os.path.relpath(target, PurePosixPath(page).parent)).as_posix()


class Pages:
    """`files` holds the Quarto project by path, `titles` each page's title, and `broken` the links to nowhere."""

    def __init__(self) -> None:
        self.sources = sources()
        self.anchors = {name: address(module, name) for name, module in public_modules().items()}
        self.files: dict[str, bytes] = {}
        self.titles: dict[str, str] = {}
        self.broken: list[str] = []
        modules = {}
        for path, page in self.sources.items():
            if path.suffix == ".md":
                self._add_text(page, self._prose(path.read_text(encoding="utf-8"), path))
            elif module := self._add_notebook(path):
                modules[f"hsinb.{module}"] = page
        for page, text in api_pages(modules, self.titles).items():
            self._add_text(page, text)
        for name in ("_quarto.yml", "site.scss"):
            self.files[name] = (ROOT / "nbs" / name).read_bytes()
        sidebar = {"website": {"sidebar": {"contents": list(self._contents(list(self.titles), 0))}}}
        self.files["sidebar.yml"] = json.dumps(sidebar, indent=1).encode()

    def _front_matter(self, page: str, text: str) -> tuple[str, str]:
        """A page's `# Title` and `> summary` as Quarto's front matter, and the rest of the text."""
        if not (head := re.match(r"\s*# (.+)\n*((?:>.*\n?)*)", text)):
            raise ValueError(f"{page} must start with a `# Title`.")
        self.titles[page], summary = head[1], " ".join(line[1:].strip() for line in head[2].splitlines())
        fields = {"title": head[1]} | ({"description": summary} if summary else {})
        lines = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
        return f"---\n{lines}---\n", text[head.end() :]

    def _add_text(self, page: str, text: str) -> None:
        self.files[page] = "\n".join(self._front_matter(page, text)).encode()

    def _add_notebook(self, path: Path) -> str | None:
        """Add a notebook, and return the name of the module that it exports."""
        page, notebook, module = self.sources[path], read_notebook(path), None
        if page.startswith("assignments/"):
            notebook = student_copy(notebook)
        front, notebook.cells[0].source = self._front_matter(page, notebook.cells[0].source)
        cells = [nbformat.v4.new_raw_cell(front, id="front-matter")]
        for cell, parsed in zip(notebook.cells, NBProcessor(nb=dict2nb(notebook)).nb.cells):
            if cell.cell_type == "markdown":
                cell.source = self._prose(cell.source, path)
            elif cell.cell_type == "code":
                directives = parsed.directives_
                module = directives.get("default_exp", module)
                cell.source = "" if "hide" in directives else parsed.source
                if cell.source and directives.keys() & {"export", "exporti"}:
                    cell.source = f'#| code-fold: true\n#| code-summary: "{_summary(cell.source)}"\n{cell.source}'
                for data in (output.get("data", {}) for output in cell.outputs):
                    if "text/html" in data:  # Quarto loads jQuery from the network for a page with HTML output
                        data["text/markdown"] = f"```{{=html}}\n{data.pop('text/html')}\n```"
            if cell.source.strip():
                cells.append(cell)
        notebook.cells = cells
        self.files[page] = nbformat.writes(notebook).encode()
        return module

    def _prose(self, text: str, path: Path) -> str:
        """Markdown with its links moved from the checkout to the site, and public names linked to the API."""
        page = self.sources[path]

        def link(match: re.Match[str]) -> str:
            image, label, name, anchor = match.groups("")
            target = (path.parent / name).resolve()
            if target in self.sources:
                return f"[{label}]({relative(self.sources[target], page)}{anchor})"
            if not target.exists():
                self.broken.append(f"{path.relative_to(ROOT).as_posix()}: no such file as {name}")
            elif image:
                copy = f"images/{target.relative_to(ROOT).as_posix()}"
                self.files[copy] = target.read_bytes()
                return f"![{label}]({relative(copy, page)})"
            elif first := next((one for source, one in self.sources.items() if source.parent == target), None):
                return f"[{label}]({relative(first, page)})"
            return label  # a file of the checkout that the site does not hold

        def name(match: re.Match[str]) -> str:
            if match[1] not in self.anchors:
                return match[0]
            return f"[{match[0]}]({relative('api', page)}/{self.anchors[match[1]]})"

        parts = VERBATIM.split(text)
        for k in range(0, len(parts), 2):
            parts[k] = re.sub(r"(?m)^#.*|\[[^\]\n]*\]\(|`(?:hsinb\.)?(\w+)`|`[^`\n]+`", name, LINK.sub(link, parts[k]))
        return "".join(parts)

    def _contents(self, pages: list[str], depth: int) -> Iterator[dict]:
        """The sidebar below one folder: its pages in order of file name, index first, and then its folders."""
        split = {page: page.split("/")[depth:] for page in pages}
        for page in sorted((page for page in pages if len(split[page]) == 1), key=lambda p: ("index." not in p, p)):
            yield {"text": self.titles[page], "href": page}
        order = [name for name in TITLES if not name[0].isdigit()]
        folders = {parts[0] for parts in split.values() if len(parts) > 1}
        for folder in sorted(folders, key=lambda name: (order.index(name) if name in order else -1, name)):
            title = TITLES.get(folder, ". ".join(word.capitalize() for word in folder.split("_", 1)))
            inside = [page for page in pages if split[page][0] == folder]
            yield {"section": title.replace(". ", "\\. "), "contents": list(self._contents(inside, depth + 1))}


def _summary(source: str) -> str:
    """The label of a folded cell: what it defines."""
    body = ast.parse(source).body
    names = [f"`{node.name}`" for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    if names:
        return "Source of " + ", ".join(names)
    return "Imports" if all(isinstance(node, ast.Import | ast.ImportFrom) for node in body) else "Source"
