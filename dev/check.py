"""`python run.py test [STEP...]`: run every check, or the named ones."""

import compileall
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from common import ROOT, run

# There is at least one worker for each core, so each keeps to one thread.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


def modules(root: Path) -> dict[Path, str]:
    files = (path for path in (root / "hsinb").rglob("*.py") if path.name != "__init__.py")
    return {path.relative_to(root): path.read_text(encoding="utf-8") for path in files}


def export_is_current() -> int:
    """Export into an empty folder and compare, which also finds modules whose notebook is gone."""
    with tempfile.TemporaryDirectory() as folder:
        fresh = Path(folder)
        shutil.copytree(ROOT / "nbs", fresh / "nbs")
        shutil.copy(ROOT / "pyproject.toml", fresh)
        if run("nbdev-export", cwd=fresh):
            return 1
        expected, found = modules(fresh), modules(ROOT)
    stale = sorted(path for path in expected.keys() | found.keys() if expected.get(path) != found.get(path))
    for path in stale:
        print(f"{path}: {'out of date; run nbdev-export' if path in expected else 'no notebook exports it; delete it'}")
    return len(stale)


def pytest(*args: str, **env: str) -> int:
    compileall.compile_dir(ROOT / "hsinb", quiet=1)  # or, under PYTHONDONTWRITEBYTECODE, each new process would do it
    return run("pytest", "-q", "-n", "auto", "--maxprocesses=8", "--durations=8", *args, cwd=ROOT, **ONE_THREAD, **env)


def book() -> int:
    """Run every notebook in a fresh kernel, with no results cached from earlier runs."""
    with tempfile.TemporaryDirectory() as cache:
        env = {"HSINB_CACHE": cache, "PYTHONSTARTUP": str(ROOT / "dev" / "kernel_start.py")}
        workers = min(2 * (os.cpu_count() or 1), 8)  # a short notebook spends half its time waiting for its kernel
        return pytest(
            "-n",
            str(workers),
            "--nbmake",
            "-p",
            "dev.widget_output",
            "-p",
            "dev.kernel_sockets",
            "--maxschedchunk=1",
            "nbs",
            **env,
        )


STEPS: dict[str, Callable[[], int]] = {
    "ruff": lambda: run("ruff", "check") or run("ruff", "format", "--check"),
    "mypy": lambda: run("mypy"),
    "export": export_is_current,
    "tests": lambda: pytest("tests"),
    "book": book,
}


def main(names: list[str]) -> int:
    if unknown := set(names) - STEPS.keys():
        sys.exit(f"No check named {', '.join(unknown)}. Choose from: {', '.join(STEPS)}.")
    failed = []
    for name in names or STEPS:
        print(f"== {name}", flush=True)
        start = time.perf_counter()
        if STEPS[name]():
            failed.append(name)
        print(f"== {name} took {time.perf_counter() - start:.0f} s", flush=True)
    print(f"Failed: {', '.join(failed)}" if failed else "All checks passed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
