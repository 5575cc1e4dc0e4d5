"""`python dev/results_page.py`: fill the marked tables of docs/results.md from the records."""

import re
from pathlib import Path

import pandas as pd

from hsinb.core.paper import format_table
from hsinb.core.records import load_record
from hsinb.experiments.reproduce import experiments

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


def markdown(table: pd.DataFrame, decimals: int = 1) -> str:
    text = format_table(table, decimals)
    rows = [text.columns, ["---"] * text.shape[1], *text.to_numpy()]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


def block(marker: re.Match[str]) -> str:
    """A marker, `experiments` or `RECORD/TABLE [DECIMALS]`, with its table."""
    source, *decimals = marker[1].split()
    if source == "experiments":
        body = markdown(pd.DataFrame([(f"`{k}`", v) for k, v in experiments().items()], columns=["name", "measures"]))
    else:
        name, table = source.split("/")
        record = load_record(name)
        body = f"{record.captions[table]}\n\n{markdown(record[table], *map(int, decimals))}"
    return f"<!-- {marker[1]} -->\n\n{body}\n\n<!-- end -->"


def filled() -> str:
    return re.sub(r"<!-- (.+?) -->\n.*?<!-- end -->", block, PAGE.read_text(encoding="utf-8"), flags=re.S)


if __name__ == "__main__":
    PAGE.write_text(filled(), encoding="utf-8")
