"""Read the package's metadata from settings.ini, and put the book, its manual and its data in the wheel."""

import re
import shutil
from configparser import ConfigParser
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent
config = ConfigParser()
config.read(ROOT / "settings.ini", encoding="utf-8")
settings = config["DEFAULT"]


class BuildWithBook(build_py):
    """Copy `data/`, `docs/` and `nbs/` to where `hsinb.core.shipped` looks in an installed package."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        shipped = Path(self.build_lib, "hsinb", "_shipped")
        shutil.rmtree(shipped, ignore_errors=True)
        for folder in ("data", "docs", "nbs"):
            shutil.copytree(ROOT / folder, shipped / folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))


setup(
    version=settings["version"],
    author=settings["author"],
    python_requires=f">={settings['min_python']}",
    install_requires=re.findall(r"\S+;.*|\S+", settings["requirements"]),  # one with a marker takes a whole line
    extras_require={name: settings[f"{name}_requirements"].split() for name in ("dask", "imagenet", "dev")},
    cmdclass={"build_py": BuildWithBook},
)
