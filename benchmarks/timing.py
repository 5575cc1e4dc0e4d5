"""Time a piece of work against a baseline in the same run, and print the ratio."""

import time
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def timed(work: Callable[[], T], budget: float = 1.0) -> tuple[float, T]:
    """The least seconds that `work` takes, and its result. It is repeated, up to 20 times, while `budget` s last."""
    times: list[float] = []
    while not times or (sum(times) < budget and len(times) < 20):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def report(work: str, seconds: float, baseline: str, baseline_seconds: float, note: str = "") -> None:
    """Print one row of a Markdown table: the work, its time, the baseline, its time, and how many times faster."""
    ratio = baseline_seconds / seconds
    speed = f"{ratio:.3g}x faster" if ratio >= 1 else f"{1 / ratio:.3g}x its time"
    print(f"| {work} | {seconds:.3g} s | {baseline} | {baseline_seconds:.3g} s | {speed} | {note} |", flush=True)


def in_turn(first: Callable[[], object], second: Callable[[], object], budget: float = 1.0) -> tuple[float, float]:
    """The least seconds of two pieces of work. They take turns, so that a slow spell of the machine falls on both."""
    rounds: list[tuple[float, float]] = []
    while not rounds or (sum(map(sum, rounds)) < budget and len(rounds) < 10):
        rounds.append((timed(first, budget / 20)[0], timed(second, budget / 20)[0]))
    ours, theirs = map(min, zip(*rounds))
    return ours, theirs


Race = tuple[str, Callable[[], object], str, Callable[[], object] | None]  # the work, ours, the peer's name, theirs


def run_races(races: Iterable[Race], size: str, budget: float = 0.8) -> None:
    """Report each piece of work against its peer, or alone if it has none."""
    for work, ours, peer, theirs in races:
        ours()  # compiles and imports
        if theirs is None:
            print(f"| {work}, {size} | {timed(ours, budget / 2)[0]:.3g} s | | | | |", flush=True)
        else:
            seconds, peer_seconds = in_turn(ours, theirs, budget)
            report(f"{work}, {size}", seconds, peer, peer_seconds)
