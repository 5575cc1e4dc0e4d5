"""`python dev/results_page.py`: fill the marked tables of docs/results.md and README.md from the records."""

import re
from pathlib import Path

import pandas as pd

from hsinb.core.paper import format_table
from hsinb.core.records import in_words, load_record
from hsinb.experiments.reproduce import overview

PAGES = [Path(__file__).parents[1] / name for name in ("docs/results.md", "README.md")]
HEADLINE = ["AutoClassifier", "SpectralViT", "FPCRC", "LDA", "SVM", "Nearest label"]


def markdown(table: pd.DataFrame, decimals: int = 1) -> str:
    text = format_table(table, decimals)
    rows = [text.columns, ["---"] * text.shape[1], *text.to_numpy()]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


def headline(name: str) -> pd.DataFrame:
    """The README's part of a table of the leaderboard."""
    table = format_table(load_record("leaderboard")[name])
    columns = ["method", "ten_percent", "per_class_10", "blocks", "separated"] if name == "main" else table.columns
    rows = [table[table.method.str.startswith(method)] for method in HEADLINE]
    return in_words(pd.concat(rows)[columns])


def block(marker: re.Match[str]) -> str:
    """A marker, `experiments`, `headline/TABLE` or `RECORD/TABLE [DECIMALS]`, with its table."""
    source, *decimals = marker[1].split()
    if source == "experiments":
        rows = [(f"`{name}`", *rest) for name, *rest in overview()]
        body = markdown(pd.DataFrame(rows, columns=["name", "measures", "processor time", "in the book"]))
    elif source.startswith("headline/"):
        body = markdown(headline(source.split("/")[1]))
    else:
        name, table = source.split("/")
        record = load_record(name)
        body = f"{record.captions[table]}\n\n{markdown(record[table], *map(int, decimals))}"
    return f"<!-- {marker[1]} -->\n\n{body}\n\n<!-- end -->"


def filled(page: Path) -> str:
    return re.sub(r"<!-- (.+?) -->\n.*?<!-- end -->", block, page.read_text(encoding="utf-8"), flags=re.S)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page), encoding="utf-8")
