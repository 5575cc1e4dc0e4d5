"""The API reference: an index of the public names, and a page for each part of the package.

Signatures are cut from the source of the exported modules. nbdev's `show_doc` would import them, and then spell
out each `ArrayLike` as a union of three hundred characters.
"""

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import resolve_name
from typing import NamedTuple

from common import ROOT

Definition = ast.FunctionDef | ast.ClassDef
HIDDEN = (
    "hsinb.cli.",
    "hsinb.tools.commands.",
    "hsinb.experiments.studies.",
    "hsinb.tools.questions.",
)  # not meant for importing
# For the parameters that mean the same everywhere, and so have no comment of their own
USUAL = {
    "scene": "This scene supplies the pixels.",
    "random_state": "The same number repeats the same random choices.",
    "ax": "These matplotlib axes are drawn on.",
}


@cache
def public_modules() -> dict[str, str]:
    """The module of each name that `import hsinb` offers."""
    stub = ast.parse((ROOT / "hsinb" / "__init__.pyi").read_text(encoding="utf-8"))
    imports = (node for node in stub.body if isinstance(node, ast.ImportFrom))
    return {alias.name: f"hsinb.{node.module}" for node in imports for alias in node.names}


def address(module: str, name: str) -> str:
    """Where a name is described, relative to the `api` folder."""
    return f"{module.split('.')[1]}.md#{module}.{name}"


@dataclass(frozen=True)
class Module:
    lines: list[str]
    comments: dict[int, str]  # by line number
    definitions: dict[str, Definition]
    imports: dict[str, str]  # the module of each name that is imported from the package


class Parameter(NamedTuple):
    kind: str  # its type annotation
    default: str
    sentence: str


@cache
def _read(module: str) -> Module:
    source = ROOT.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    tokens, body = tokenize.generate_tokens(io.StringIO(source).readline), ast.parse(source).body
    imports = (node for node in body if isinstance(node, ast.ImportFrom))
    homes = {
        alias.name: resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
        for node in imports
        for alias in node.names
    }
    return Module(
        source.splitlines(),
        {token.start[0]: token.string.lstrip("# ") for token in tokens if token.type == tokenize.COMMENT},
        {node.name: node for node in body if isinstance(node, Definition)},
        {name: home for name, home in homes.items() if home.startswith("hsinb.")},
    )


def _bases(module: str, node: Definition) -> Iterator[tuple[str, Definition]]:
    """A class's bases in this package, each after its module."""
    for name in map(ast.unparse, getattr(node, "bases", ())):
        home = _read(module).imports.get(name, module)
        if name in _read(home).definitions:
            yield home, _read(home).definitions[name]


def _lineage(module: str, node: Definition) -> list[tuple[str, Definition]]:
    return [(module, node), *(ancestor for base in _bases(module, node) for ancestor in _lineage(*base))]


def _methods(node: Definition) -> dict[str, ast.FunctionDef]:
    return {one.name: one for one in node.body if isinstance(one, ast.FunctionDef)}


def _parameter(module: str, node: ast.arg | ast.AnnAssign, default: ast.expr | None) -> Parameter:
    """Its sentence is the comment beside it, or the one that has the line above to itself."""
    source, last = _read(module), (default or node).end_lineno or node.lineno
    above = [node.lineno - 1] if source.lines[node.lineno - 2].lstrip().startswith("#") else []
    places = (
        [] if source.lines[node.lineno - 1].lstrip().startswith("def ") else [*range(node.lineno, last + 1), *above]
    )
    sentence = next((source.comments[line] for line in places if line in source.comments), "")
    kind, value = (ast.unparse(part) if part else "" for part in (node.annotation, default))
    return Parameter(kind, value, re.sub(r"(#\s*)?\b(type: ignore|noqa).*", "", sentence))


def _arguments(module: str, function: ast.FunctionDef) -> dict[str, Parameter]:
    given = function.args
    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults + given.kw_defaults
    found = {arg.arg: _parameter(module, arg, default) for arg, default in zip(positional + given.kwonlyargs, defaults)}
    starred = {star + arg.arg: arg for star, arg in (("*", given.vararg), ("**", given.kwarg)) if arg}
    found |= {name: _parameter(module, arg, None) for name, arg in starred.items()}
    return {name: one for name, one in found.items() if name not in ("self", "cls")}


def _fields(module: str, node: Definition) -> dict[str, Parameter]:
    fields = (one for one in node.body if isinstance(one, ast.AnnAssign))
    found = {ast.unparse(one.target): _parameter(module, one, one.value) for one in fields}
    return {name: one for name, one in found.items() if "_" not in name[0] + name[-1] and "ClassVar" not in one.kind}


def _explained(parameters: dict[str, Parameter], others: list[dict[str, Parameter]]) -> dict[str, Parameter]:
    """Give a parameter with no comment the sentence of its namesake among `others`, or else the usual one."""
    known = USUAL | {name: one.sentence for other in others[::-1] for name, one in other.items() if one.sentence}
    return {name: one._replace(sentence=one.sentence or known.get(name, "")) for name, one in parameters.items()}


def parameters(module: str, node: Definition) -> dict[str, Parameter]:
    """Those of a function, or of a class's constructor, which may be inherited or made from dataclass fields."""
    if isinstance(node, ast.FunctionDef):
        return _explained(_arguments(module, node), [])
    found: dict[str, Parameter] = {}
    inherited: list[dict[str, Parameter]] = []
    for home, ancestor in _lineage(module, node)[::-1]:
        maker = _methods(ancestor).get("__init__") or _methods(ancestor).get("__new__")
        own = _arguments(home, maker) if maker else _fields(home, ancestor)
        inherited.insert(0, own)
        if maker:
            found = own
        elif re.search(
            "dataclass|NamedTuple", ast.unparse(ast.List(ancestor.decorator_list + getattr(ancestor, "bases", [])))
        ):
            found = own | {name: one for name, one in found.items() if name not in own}
    return _explained(found, inherited)


def _call(name: str, given: dict[str, Parameter], node: Definition) -> str:
    """The call, and a table of the parameters that have a sentence. The others show their type in the call."""
    shown, rows = [], []
    for key, (kind, default, sentence) in given.items():
        shown.append(key + (f": {kind}" if kind and not sentence else "") + (f"={default}" if default else ""))
        if sentence:
            cells = f"**`{key}`** [`{kind}`]{{.type}}", f"`{default}`" if default else "*required*", sentence
            rows.append("<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    returns = getattr(node, "returns", None)
    call = f"{name}({', '.join(shown)})" + (f" -> {ast.unparse(returns)}" if returns else "")
    code = f"```{{.python .code-overflow-wrap}}\n{call.removesuffix(' -> None')}\n```"
    head = "<thead><tr><th>Parameter</th><th>Default</th><th>What it does</th></tr></thead>"
    table = f'<table class="table parameters">{head}<tbody>{"".join(rows)}</tbody></table>' if rows else ""
    return f"{code}\n\n{ast.get_docstring(node) or ''}\n\n{table}"


def _describe(module: str, node: Definition, chapter: str) -> Iterator[str]:
    public = public_modules().get(node.name) == module
    yield f"### {node.name} {{#{module}.{node.name}}}"
    yield _call(f"hsinb.{node.name}" if public else node.name, parameters(module, node), node)
    if public and chapter:
        yield f"See the chapter {chapter}."
    if isinstance(node, ast.FunctionDef):
        return
    bases = [(home, one) for home, one in _lineage(module, node)[1:] if one.name[0] != "_" and _methods(one)]
    if links := [f"[`{one.name}`]({address(home, one.name)})" for home, one in bases]:
        yield f"Has the methods of {', '.join(dict.fromkeys(links))}."
    methods = [(home, one) for home, owner in _lineage(module, node) for one in _methods(owner).values()]
    for name, member in _methods(node).items():
        if name[0] == "_" and name != "__call__":
            continue
        if not any("property" in ast.unparse(one) for one in member.decorator_list):
            overridden = [_arguments(home, one) for home, one in methods if one.name == name]
            yield _call(f".{name}", _explained(overridden[0], overridden[1:]), member)
        elif text := ast.get_docstring(member):
            yield f"`.{name}`: {text}"


def definition(name: str) -> Definition:
    """Of a public name."""
    return _read(public_modules()[name]).definitions[name]


def summary(name: str) -> str:
    return " ".join((ast.get_docstring(definition(name)) or "").split("\n\n")[0].split())


def api_pages(notebooks: dict[str, str], chapters: dict[str, str], titles: dict[str, str]) -> dict[str, str]:
    """The Markdown of each page, given the page that exports each module, and the chapter on each public name."""
    links = {key: f"[{titles[page]}](../{page})" for key, page in (notebooks | chapters).items()}
    pages: dict[str, list[str]] = {}
    for module in notebooks:
        shown = [node for name, node in _read(module).definitions.items() if name[0] != "_"]
        if shown and not module.startswith(HIDDEN):
            part = module.split(".")[1]
            page = pages.setdefault(f"api/{part}.md", [f"# hsinb.{part}"])
            page.append(f"## {module} {{#{module}}}\n\nExported from {links[module]}.")
            page += [text for node in shown for text in _describe(module, node, links.get(node.name, ""))]
    index = "# Public names\n\n> All that `import hsinb` offers. The other pages list each part's modules in full."
    index += "\n\n| Name | What it is | Read more |\n|---|---|---|"
    for name, module in sorted(public_modules().items(), key=lambda item: item[0].lower()):
        if module in notebooks:
            index += f"\n| [`{name}`]({address(module, name)}) | {summary(name)} | {links.get(name, links[module])} |"
    return {"api/index.md": index} | {page: "\n\n".join(parts) for page, parts in pages.items()}
