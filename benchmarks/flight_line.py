"""`hsinb classify` and `hsinb predict` on a large cube on disk: time and peak memory (Unix only).

`python -m benchmarks.flight_line --help` lists the shapes that the cube can take. It goes in a temporary folder.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import hsinb
from benchmarks.scenes import lazy_mosaic
from hsinb.core.cubes import strips

TYPES = {"float32": 4, "int16": 2}  # as ENVI numbers them


def write_inputs(folder: Path, args: argparse.Namespace) -> None:
    """A BIL cube, and labels on 40 squares of 30 x 30 pixels, or on 3,000 single pixels, spread over it."""
    n_rows = int(args.gb * 1e9 / (np.dtype(args.type).itemsize * args.bands * args.cols))
    scene, labels = lazy_mosaic(n_rows, args.cols, args.bands)
    with open(folder / "line.img", "wb") as file:
        for rows in strips(scene.shape):
            scene.cube[rows].transpose(0, 2, 1).astype(args.type, order="C").tofile(file)
    header = {"lines": n_rows, "samples": args.cols, "bands": args.bands, "data type": TYPES[args.type]}
    entries = "".join(f"{key} = {value}\n" for key, value in header.items())
    (folder / "line.hdr").write_text(f"ENVI\n{entries}interleave = bil\nbyte order = 0\n")
    drawn, (count, side) = np.zeros(labels.shape, bool), (3000, 1) if args.points else (40, 30)
    for row, col in np.random.default_rng(0).integers(0, np.array(labels.shape) - side, (count, 2)):
        drawn[row : row + side, col : col + side] = True
    hsinb.write_map(folder / "labels.tif", labels.only(drawn))


def measure(folder: Path, command: str) -> float:
    """Run a command, and print its time and its peak memory. Returns the peak in GB."""
    start, child = (
        time.perf_counter(),
        subprocess.Popen([sys.executable, "-m", "hsinb.cli.main", *command.split()], cwd=folder),
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"hsinb {command} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"| `hsinb {command.split()[0]}` | {time.perf_counter() - start:.0f} s | {peak:.2f} GB |", flush=True)
    return peak


def main(*argv: str) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gb", type=float, default=8)
    parser.add_argument("--bands", type=int, default=425)
    parser.add_argument("--cols", type=int, default=1200)
    parser.add_argument("--type", choices=TYPES, default="float32")
    parser.add_argument("--points", action="store_true", help="scatter the labels")
    parser.add_argument("--model", default="AutoClassifier")
    parser.add_argument("--no-score", action="store_true")
    args = parser.parse_args(argv)
    with TemporaryDirectory() as name, ProcessPoolExecutor(1) as writer:
        folder = Path(name)
        writer.submit(write_inputs, folder, args).result()  # a child inherits this process's peak
        options = f"--model {args.model} --save-model m.hsinb" + (" --no-score" if args.no_score else "")
        measure(folder, f"classify line.hdr --labels labels.tif -o first.tif {options}")
        measure(folder, "predict m.hsinb line.hdr -o second.tif")
        same = np.array_equal(hsinb.read_labels(folder / "first.tif"), hsinb.read_labels(folder / "second.tif"))
        print(f"The two maps are {'the same' if same else 'DIFFERENT'}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
