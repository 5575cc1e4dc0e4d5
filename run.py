"""Start hsinb from a checkout. Needs only Python: the rest is installed into .venv on first use.

python run.py              open the book in JupyterLab
python run.py demo         any `hsinb` command; --help lists them
python run.py test         run all checks
python run.py refresh NB   format, export and rerun a notebook that you edited
python run.py docs         build the book as a site
"""

from __future__ import annotations

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CPU_TORCH = "https://download.pytorch.org/whl/cpu"
DEV_COMMANDS = {"test": "check.py", "refresh": "refresh.py", "docs": "docs.py"}


def check_machine() -> None:
    """Stop, or say what will be missing, where no release of a requirement has a wheel."""
    target = sysconfig.get_platform()
    if sys.maxsize < 2**32 or target == "win-arm64":
        sys.exit(
            "PyTorch and numba have no wheels for this Python. Use a 64-bit one: on Windows the x64 build, even on ARM."
        )
    if sys.platform == "darwin" and platform.machine() == "x86_64":
        print(
            "PyTorch no longer builds for Intel Macs, so the networks and S2ESCC will not run here. The rest will.\n"
            "If this Mac has Apple Silicon, delete .venv and start again with an arm64 Python. See docs/install.md."
        )


def wants_cpu_torch() -> bool:
    """On Linux, PyPI's PyTorch brings gigabytes of CUDA. A pip that has been given its own sources is left to them."""
    if sys.platform != "linux" or shutil.which("nvidia-smi"):
        return False
    settings = subprocess.run([str(PYTHON), "-m", "pip", "config", "list"], capture_output=True, text=True).stdout
    return not re.search(r"(?m)^[^=]*(index-url|find-links|no-index)=", settings)


def pip_install(*args: str) -> int:
    """Take each package at its locked version, or else at the newest older one that has a wheel for this machine."""
    ceilings = VENV / "ceilings.txt"
    ceilings.write_text((ROOT / "constraints.txt").read_text().replace("==", "<="))
    wheels = ["--only-binary=:all:", "--no-binary=spectral"]  # spectral has no wheel, and needs no compiler
    options = [*wheels, "--upgrade", "--upgrade-strategy=eager", "-c", str(ceilings)]
    return subprocess.call([str(PYTHON), "-m", "pip", "install", *options, *args], cwd=ROOT)


def install(dev: bool) -> None:
    """Create .venv and install the locked requirements, unless that was done for these very requirements."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("settings.ini", "pyproject.toml", "constraints.txt"))
    digest = hashlib.sha256(recipe + bytes(ROOT)).hexdigest()[:16]
    stamp = VENV / f"installed-{digest}"
    if PYTHON.exists() and stamp.exists() and (not dev or stamp.read_text() == "dev"):
        return
    check_machine()
    print(f"Installing into {VENV}. This happens once and takes a few minutes.", flush=True)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    if wants_cpu_torch() and pip_install("--no-deps", "--retries=1", "--index-url", CPU_TORCH, "torch"):
        print("PyTorch's CPU build could not be fetched, so its CUDA build of several GB is taken.", flush=True)
    if pip_install("-e", ".[dev]" if dev else "."):
        sys.exit(
            "The install failed: pip's message is above. After a network error, run the same command again.\n"
            f"If pip found no version of a package, it has no wheel for Python {platform.python_version()} on "
            f"{platform.platform()}.\nDelete .venv and use a Python that docs/install.md lists."
        )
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
