"""The API reference: an index of the public names, and a page for each part of the package.

Signatures are cut from the source of the exported modules. nbdev's `show_doc` would import them, and then spell
out each `ArrayLike` as a union of three hundred characters.
"""

import ast
import re
from collections.abc import Iterator
from functools import cache
from textwrap import dedent

from common import ROOT

Definition = ast.FunctionDef | ast.ClassDef
HIDDEN = (
    "hsinb.cli.",
    "hsinb.tools.commands.",
    "hsinb.experiments.studies.",
    "hsinb.tools.questions.",
)  # not meant for importing


def public_modules() -> dict[str, str]:
    """The module of each name that `import hsinb` offers."""
    stub = ast.parse((ROOT / "hsinb" / "__init__.pyi").read_text(encoding="utf-8"))
    imports = (node for node in stub.body if isinstance(node, ast.ImportFrom))
    return {alias.name: f"hsinb.{node.module}" for node in imports for alias in node.names}


def address(module: str, name: str) -> str:
    """Where a name is described, relative to the `api` folder."""
    return f"{module.split('.')[1]}.md#{module}.{name}"


@cache
def _read(module: str) -> tuple[list[str], dict[str, Definition]]:
    """A module's lines, and its functions and classes by name."""
    source = ROOT.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    nodes = (node for node in ast.parse(source).body if isinstance(node, Definition))
    return source.splitlines(), {node.name: node for node in nodes}


def _head(lines: list[str], node: Definition) -> str:
    """A definition down to its colon, with the comments beside its arguments."""
    first = node.body[0]
    end = min(part.lineno for part in (first, *getattr(first, "decorator_list", ())))
    return dedent("\n".join(lines[node.lineno - 1 : max(end - 1, node.lineno)])).rstrip()


def _signature(lines: list[str], node: Definition, name: str) -> str:
    head = re.sub(r"^def \w+\((\s*(self|cls)\b(, ?)?)?", f"{name}(", _head(lines, node))
    return re.sub(r"( -> None)?:$", "", head)


def _maker(module: str, node: Definition, bases: dict[str, str]) -> tuple[list[str], ast.FunctionDef] | None:
    """A class's own or inherited constructor, after the lines of the module that holds it."""
    lines, local = _read(module)
    for member in node.body:
        if isinstance(member, ast.FunctionDef) and member.name in ("__init__", "__new__"):
            return lines, member
    for base in map(ast.unparse, getattr(node, "bases", ())):
        home = module if base in local else bases.get(base)
        if home and (found := _maker(home, _read(home)[1][base], bases)):
            return found
    return None


def _describe(module: str, node: Definition, bases: dict[str, str]) -> Iterator[str]:
    lines, _ = _read(module)
    name = f"hsinb.{node.name}" if public_modules().get(node.name) == module else node.name
    members = {one.name: one for one in node.body if isinstance(one, ast.FunctionDef)}
    if isinstance(node, ast.FunctionDef):
        members, code = {}, _signature(lines, node, name)
    elif maker := _maker(module, node, bases):
        code = re.sub(r"\) -> [^()]*$", ")", _signature(*maker, name))
    else:
        fields = (lines[one.lineno - 1 : one.end_lineno] for one in node.body if isinstance(one, ast.AnnAssign))
        code = "\n".join([f"class {name}", *(line for field in fields for line in field)])
    yield f"### {node.name} {{#{module}.{node.name}}}\n\n```python\n{code}\n```\n\n{ast.get_docstring(node) or ''}"
    parents = [ast.unparse(base) for base in getattr(node, "bases", ())]
    if known := [f"[`{base}`]({address(bases[base], base)})" for base in parents if base in bases and base[0] != "_"]:
        yield f"Has the methods of {' and '.join(known)}."
    for member in (one for one in members.values() if one.name[0] != "_" or one.name == "__call__"):
        text = ast.get_docstring(member) or ""
        if any("property" in ast.unparse(one) for one in member.decorator_list):
            yield f"`.{member.name}`: {text}" if text else ""
        else:
            yield f"```python\n{_signature(lines, member, f'.{member.name}')}\n```\n\n{text}"


def api_pages(notebooks: dict[str, str], titles: dict[str, str]) -> dict[str, str]:
    """The Markdown of each page, given the page of the notebook that exports each module, and the pages' titles."""
    modules = [module for module in notebooks if not module.startswith(HIDDEN) and _read(module)[1]]
    bases = {name: module for module in modules for name in _read(module)[1]}
    index = ["# Public names\n\n> All that `import hsinb` offers. The other pages list each part's modules in full."]
    pages: dict[str, list[str]] = {}
    for module in modules:
        part, shown = module.split(".")[1], [node for name, node in _read(module)[1].items() if name[0] != "_"]
        page = f"api/{part}.md"
        pages.setdefault(page, [f"# hsinb.{part}"])
        source = f"[{titles[notebooks[module]]}](../{notebooks[module]})"
        pages[page].append(f"## {module} {{#{module}}}\n\nExported from {source}.")
        pages[page] += [text for node in shown for text in _describe(module, node, bases)]
    index.append("| Name | What it is | Chapter |\n|---|---|---|")
    for name, module in sorted(public_modules().items(), key=lambda item: item[0].lower()):
        summary = " ".join((ast.get_docstring(_read(module)[1][name]) or "").split("\n\n")[0].split())
        chapter = f"[{titles[notebooks[module]]}](../{notebooks[module]})"
        index[-1] += f"\n| [`{name}`]({address(module, name)}) | {summary} | {chapter} |"
    return {page: "\n\n".join(parts) for page, parts in {"api/index.md": index, **pages}.items()}
