"""Start hsinb from a checkout. Needs only Python: the rest is installed into .venv on first use.

python run.py              open the book in JupyterLab
python run.py demo         any `hsinb` command; --help lists them
python run.py test         run all checks
python run.py refresh NB   format, export and rerun a notebook that you edited
python run.py docs         build the book as a site
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
DEV_COMMANDS = {"test": "check.py", "refresh": "refresh.py", "docs": "docs.py"}


def install(dev: bool) -> None:
    """Create .venv and install the locked requirements, unless that was done for these very requirements."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("settings.ini", "pyproject.toml", "constraints.txt"))
    digest = hashlib.sha256(recipe + bytes(ROOT)).hexdigest()[:16]
    stamp = VENV / f"installed-{digest}"
    if PYTHON.exists() and stamp.exists() and (not dev or stamp.read_text() == "dev"):
        return
    print(f"Installing into {VENV}. This happens once and takes a few minutes.", flush=True)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PYTHON), "-m", "pip", "install", "-c", "constraints.txt", "-e", ".[dev]" if dev else "."]
    if subprocess.call(pip, cwd=ROOT):
        sys.exit("The install failed: pip's message is above. Run the same command again to retry.")
    for old in VENV.glob("installed-*"):
        old.unlink()
    stamp.write_text("dev" if dev else "reader")


def main(args: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file runs on whatever Python the reader has)
        sys.exit("hsinb needs Python 3.11 or newer.")
    script = DEV_COMMANDS.get(args[0]) if args else None
    install(dev=script is not None)
    if script:
        command = [str(ROOT / "dev" / script), *args[1:]]
    elif args:
        command = ["-m", "hsinb.cli.main", *args]
    else:
        command = ["-m", "hsinb.cli.main", "lab", str(ROOT / "nbs")]
    child = subprocess.Popen([str(PYTHON), *command])
    while True:
        try:
            return child.wait()
        except KeyboardInterrupt:  # the child has the same Ctrl-C and decides whether to stop
            continue


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
