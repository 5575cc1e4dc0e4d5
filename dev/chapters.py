"""The conventions of a chapter: folded figures and solutions, and references that come from one bibliography."""

import re
from functools import cache

import nbformat
from common import ROOT
from nbformat import NotebookNode
from pybtex.database import Entry, parse_file
from pybtex.richtext import Text

FIGURE = re.compile(r"# Figure (\d+): (.+)")  # starts a cell that only draws; the rest of the line is the alt text
CAPTION = re.compile(r"\*\*Figure (\d+)\.\*\*")  # starts the Markdown cell after it
TABLE = re.compile(r"# Table: (.+)")  # starts a cell that only lays out a table
SOLUTION = re.compile(r"# Solution (\d+)")  # starts a cell whose output is folded too
CITATION = re.compile(r"\]\(#([a-z]+\d{4})\)")  # as in [Hughes (1968)](#hughes1968)
REFERENCES = "## References\n"


@cache
def bibliography() -> dict[str, Entry]:
    return dict(parse_file(ROOT / "nbs" / "references.bib").entries)


def _plain(latex: str) -> str:
    return str(Text.from_latex(latex))


def reference(key: str) -> str:
    """One entry as a line of Markdown, with the anchor that its citations lead to."""
    entry = bibliography()[key]
    fields = {name.lower(): _plain(value) for name, value in entry.fields.items()}
    names = [_plain(" ".join(person.prelast_names + person.last_names)) for person in entry.persons["author"]]
    authors = f"{names[0]} et al." if len(names) > 3 else " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    venue = next((fields[name] for name in ("journal", "booktitle", "howpublished") if name in fields), "")
    place = ", ".join(filter(None, [venue and f"*{venue}*", fields.get("volume"), fields.get("pages")]))
    title = fields["title"] if fields["title"].endswith("?") else f"{fields['title']}."
    doi = f" <https://doi.org/{entry.fields['doi']}>" if "doi" in fields else ""
    year = f" ({fields['year']})" if "year" in fields else ""
    return f'- <a id="{key}"></a>{authors}{year}. {title}' + (f" {place}." if place else "") + doi


def apply_conventions(notebook: NotebookNode) -> None:
    """Fold the cells that ask for it, as JupyterLab does, and list what the text cites in a last cell."""
    for cell in notebook.cells:
        cell.metadata.pop("jupyter", None)
        if cell.cell_type == "code" and SOLUTION.match(cell.source):
            cell.metadata["jupyter"] = {"outputs_hidden": True, "source_hidden": True}
        elif cell.cell_type == "code" and (FIGURE.match(cell.source) or TABLE.match(cell.source)):
            cell.metadata["jupyter"] = {"source_hidden": True}
    if keys := sorted({key for cell in notebook.cells for key in CITATION.findall(cell.source)}):
        if notebook.cells[-1].source.startswith(REFERENCES):
            notebook.cells.pop()
        listed = "\n".join([REFERENCES, *map(reference, keys)])
        notebook.cells.append(nbformat.v4.new_markdown_cell(listed, id="references"))
