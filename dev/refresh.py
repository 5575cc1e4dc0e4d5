"""`python run.py refresh NOTEBOOK...`: format, export and rerun notebooks, saving their outputs."""

import sys
from pathlib import Path

import nbformat
from chapters import apply_conventions
from common import run
from nbclient import NotebookClient
from widget_output import watch_widgets, with_stills


def rerun(path: Path) -> None:
    """Run a notebook in a fresh kernel, and save its outputs, with a still for each widget and no progress bars."""
    watch_widgets()
    notebook = nbformat.read(path, as_version=4)
    resources = {"metadata": {"path": path.parent}}
    NotebookClient(notebook, resources=resources, timeout=300, record_timing=False).execute()
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in with_stills(cell.outputs) if "\r" not in output.get("text", "")]
    apply_conventions(notebook)
    nbformat.write(notebook, path)


def main(names: list[str]) -> int:
    paths = [Path(name).resolve() for name in names]
    if not paths:
        sys.exit("Name the notebooks to refresh, such as nbs/0_basics/03_scores.ipynb.")
    run("ruff", "check", "--quiet", "--select", "I", "--fix", *paths)
    if run("ruff", "format", "--quiet", *paths) or run("nbdev-export"):
        return 1
    for path in paths:
        rerun(path)
        run("nbdev-clean", "--fname", path)
    return run("ruff", "check", "--quiet", *paths)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
