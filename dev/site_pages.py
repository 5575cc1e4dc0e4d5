"""The site's pages, as Quarto is to read them: chapters, student copies of the assignments, the manual, the API."""

import ast
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import nbformat
from chapters import CAPTION, FIGURE, SOLUTION, TABLE
from common import ROOT
from fastcore.nbio import dict2nb
from nbdev.process import NBProcessor
from nbformat import NotebookNode
from site_api import address, api_pages, public_modules, summary
from widget_output import STILL

from hsinb.tools.student_copies import read_notebook, student_copy

# The top level of the sidebar, in order
SIDEBAR = {
    "index.ipynb": "The tour",
    "0_basics": "0. Basics",
    "1_perception": "1. Feature perception",
    "2_crc": "2. CRC",
    "3_fpcrc": "3. FP-CRC",
    "4_networks": "4. Networks and Spectral-ViT",
    "5_clustering": "5. Clustering and S2ESCC",
    "6_validation": "6. Validation",
    "7_practice": "7. Practice",
    "glossary.ipynb": "Glossary",
    "assignments": "Assignments",
    "docs": "Manual",
    "api": "API reference",
    "library": "Library",
}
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

    def __init__(self, sources: dict[Path, str]) -> None:
        self.sources = sources
        self.anchors = {name: address(module, name) for name, module in public_modules().items()}
        self.files: dict[str, bytes] = {}
        self.titles: dict[str, str] = {}
        self.broken: list[str] = []
        self._chapter_prose: dict[str, str] = {}
        modules = {}
        for path, page in self.sources.items():
            if path.suffix == ".md":
                self._add_text(page, self._prose(path.read_text(encoding="utf-8"), path))
            elif module := self._add_notebook(path):
                modules[f"hsinb.{module}"] = page
        self.chapters = {name: chapter for name in self.anchors if (chapter := self._chapter_of(name))}
        for page, text in api_pages(modules, self.chapters, self.titles).items():
            self._add_text(page, text)
        for name in ("_quarto.yml", "site.scss"):
            self.files[name] = (ROOT / "nbs" / name).read_bytes()
        for path in (ROOT / "dev" / "static").rglob("*"):
            if path.is_file():
                self.files[path.relative_to(ROOT / "dev").as_posix()] = path.read_bytes()
        sidebar = {"website": {"sidebar": {"contents": list(self._contents(list(self.titles), 0))}}}
        self.files["sidebar.yml"] = json.dumps(sidebar, indent=1).encode()

    def _chapter_of(self, name: str) -> str | None:
        """The first chapter that has a public name in its title, or else the first whose prose names it."""
        titled = (
            page for page in self._chapter_prose if name in re.findall(r"\w+", self.titles[page].replace("-", ""))
        )
        naming = (page for page, text in self._chapter_prose.items() if re.search(rf"`(hsinb\.)?{name}[`(]", text))
        return next(titled, None) or next(naming, None)

    def search_entries(self) -> Iterator[dict[str, str]]:
        """Entries for Quarto's search index, which lead from each public name to its description and its chapter."""
        for name, anchor in self.anchors.items():
            found = {f"api/{anchor}": (name, summary(name))}
            if chapter := self.chapters.get(name):
                found[f"{chapter}#title-block-header"] = (self.titles[chapter], f"The chapter on {name}")
            for page, (title, text) in found.items():
                href = re.sub(r"\.(md|ipynb)#", ".html#", page)
                yield {"objectID": f"{name} {href}", "href": href, "title": title, "section": name, "text": text}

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
        if page[0].isdigit():
            self._chapter_prose[page] = "\n".join(one.source for one in notebook.cells if one.cell_type == "markdown")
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
                    cell.source = _options(code_fold=True, code_summary=_summary(cell.source)) + cell.source
                for data in (output.get("data", {}) for output in cell.outputs):
                    if "text/html" in data:  # Quarto loads jQuery from the network for a page with HTML output
                        data["text/markdown"] = f"```{{=html}}\n{data.pop('text/html')}\n```"
            if cell.source.strip():
                cells.append(cell)
        notebook.cells = list(_laid_out(cells))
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
        """The sidebar below one folder. Under the top level, entries are in order of file name, index first."""
        names = sorted({page.split("/")[depth] for page in pages}, key=lambda name: ("index." not in name, name))
        for name in names if depth else sorted(names, key=list(SIDEBAR).index):
            inside = [page for page in pages if page.split("/")[depth] == name]
            if "." in name:
                yield {"text": self.titles[inside[0]] if depth else SIDEBAR[name], "href": inside[0]}
            else:
                title = "hsinb." + ".".join(inside[0].split("/")[1 : depth + 1]) if depth else SIDEBAR[name]
                yield {"section": title.replace(". ", "\\. "), "contents": list(self._contents(inside, depth + 1))}


def _options(**options: str | bool) -> str:
    """The lines that give Quarto a cell's options."""
    return "".join(f"#| {key.replace('_', '-')}: {json.dumps(value)}\n" for key, value in options.items())


def _laid_out(cells: list[NotebookNode]) -> Iterator[NotebookNode]:
    """Apply the conventions of chapters.py: fold figures and tables, move captions, and put solutions in one fold."""
    for k, (cell, after) in enumerate(zip(cells, [*cells[1:], nbformat.v4.new_markdown_cell()])):
        cell.metadata.pop("jupyter", None)
        if cell.cell_type != "code":
            if after.cell_type == "code" and SOLUTION.match(after.source):
                cell.source = cell.source.rstrip().removesuffix("</details>")
        elif figure := FIGURE.match(cell.source):
            options = _options(code_fold=True, code_summary=f"Code of Figure {figure[1]}", fig_alt=figure[2])
            if CAPTION.match(after.source):
                caption, _, after.source = after.source.partition("\n\n")
                options += _options(fig_cap=" ".join(caption.split()))
            cell.source = options + cell.source[figure.end() :].lstrip()
        elif TABLE.match(cell.source):
            cell.source = _options(code_fold=True, code_summary="Code of the table") + cell.source
        elif SOLUTION.match(cell.source):
            yield cell
            cell = nbformat.v4.new_markdown_cell("</details>", id=f"end-of-solution-{k}")
        elif any(output.get("data") == {"text/markdown": STILL} for output in cell.outputs):
            cell.source = _options(fig_alt="The interactive figure as it first appears") + cell.source
        yield cell


def _summary(source: str) -> str:
    """The label of a folded cell: what it defines."""
    body = ast.parse(source).body
    names = [f"`{node.name}`" for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    if names:
        return "Source of " + ", ".join(names)
    return "Imports" if all(isinstance(node, ast.Import | ast.ImportFrom) for node in body) else "Source"
