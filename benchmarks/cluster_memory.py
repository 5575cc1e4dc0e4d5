"""The peak memory of `hsinb cluster` on square scenes of 50 bands: `python -m benchmarks.cluster_memory [SIDE ...]`.

The bytes for each pixel are counted above the peak on a scene of 100 x 100, which is that of the libraries alone.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import hsinb
from benchmarks.flight_line import measure
from benchmarks.scenes import lazy_mosaic


def peak(side: int) -> float:
    scene, labels = lazy_mosaic(side, side, 50)
    with TemporaryDirectory() as folder:
        hsinb.write_scene(Path(folder, "cube.hdr"), scene, "bil")
        gigabytes = measure(Path(folder), "cluster cube.hdr -k 16 -o map.hdr --seed 0")
        accuracy = hsinb.evaluate_clusters(hsinb.read_labels(Path(folder, "map.hdr")), labels).oa
    print(f"{side} x {side}: matched accuracy {accuracy:.1%}")
    return gigabytes


def main(sides: list[int]) -> None:
    libraries = peak(100)
    for side in sides:
        print(f"{side} x {side}: {1e9 * (peak(side) - libraries) / side**2:.0f} bytes a pixel")


if __name__ == "__main__":
    main([int(side) for side in sys.argv[1:]] or [1000, 2000, 3000])
