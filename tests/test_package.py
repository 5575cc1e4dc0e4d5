import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import hsinb

PARTS = ["core", "io", "basics", "perception", "crc", "fpcrc", "networks", "clustering", "auto", "validation"]
PARTS += ["widgets", "experiments", "cli", "tools"]
PACKAGE = Path(hsinb.__file__).parent
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
    for path in PACKAGE.rglob("[!_]*.py")
    if ".ipynb_checkpoints" not in path.parts
}


def imported_by(name):
    """The modules that one imports: at its top, inside a function, or through a public name such as `hsinb.CRC`."""
    for node in ast.walk(ast.parse(FILES[name].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            base = name.split(".")[: -node.level] if node.level else []
            module = ".".join(filter(None, [*base, node.module]))
            yield from FILES.keys() & {module, *(f"{module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            yield from FILES.keys() & {alias.name for alias in node.names}
        elif (
            isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "hsinb" and node.attr in hsinb.__all__
        ):
            yield getattr(hsinb, node.attr).__module__


@pytest.fixture(scope="module")
def imports():
    graph = {name: set(imported_by(name)) for name in FILES}
    assert "hsinb.core.scene" in graph["hsinb.core.estimator"]
    return graph


def test_each_package_imports_only_from_those_before_it(imports):
    rank = {name: PARTS.index(name.split(".")[1]) for name in imports}
    assert not [(name, used) for name in imports for used in imports[name] if rank[used] > rank[name]]


def test_there_are_no_import_cycles(imports):
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_importing_loads_nothing_heavy():
    code = "import sys, hsinb; a = set(sys.modules); hsinb.FPCRC\n"
    code += "print('numpy' in a, {'torch', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False set()"


def test_the_citation_names_this_version():
    root = Path(__file__).parent.parent
    (line,) = (line for line in (root / "settings.ini").read_text().splitlines() if line.startswith("version"))
    assert line.replace(" =", ":") in (root / "CITATION.cff").read_text().splitlines()
