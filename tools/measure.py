"""Times commands against each other, so that a busy machine slows both sides of a ratio alike."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

# A child's peak memory starts at its parent's size, so a bare interpreter starts the child.
_PEAK = """
import os, sys
child = os.fork()
if not child:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.execv(sys.argv[1], sys.argv[1:])
print(os.wait4(child, 0)[2].ru_maxrss)
"""


class Command(NamedTuple):
    words: Sequence[object]
    variables: Mapping[str, str] = {}
    before_each: Callable[[], object] = lambda: None
    folder: str | None = None

    def run(self, *wrapper: str) -> bytes:
        environ = {**os.environ, **self.variables}
        words = [*wrapper, *map(str, self.words)]
        done = subprocess.run(words, env=environ, cwd=self.folder, capture_output=True)
        if done.returncode or b"conda-xla: " in done.stderr:
            sys.exit(f"{words} failed:\n{done.stdout.decode()}{done.stderr.decode()}")
        return done.stdout

    def seconds(self) -> float:
        self.before_each()
        start = time.perf_counter()
        self.run()
        return time.perf_counter() - start

    def peak_mib(self) -> float:
        """The peak memory of the largest process in the tree."""
        self.before_each()
        unit = 2**20 if sys.platform == "darwin" else 2**10
        return int(self.run(sys.executable, "-I", "-S", "-c", _PEAK)) / unit

    def total_peak_mib(self) -> float:
        """The peak memory of all processes in the tree together, sampled with ps."""
        environ = {**os.environ, **self.variables}
        peak = 0
        with subprocess.Popen(
            [*map(str, self.words)], env=environ, stdout=subprocess.DEVNULL
        ) as top:
            while top.poll() is None:
                listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="])
                rows = [[*map(int, line.split())] for line in listing.splitlines()]
                tree = {top.pid}
                for _ in range(3):
                    tree |= {pid for pid, parent, _ in rows if parent in tree}
                peak = max(peak, sum(rss for pid, _, rss in rows if pid in tree))
                time.sleep(0.05)
        return peak / 1024


class Table:
    def __init__(self) -> None:
        self.missed = 0

    def row(self, title: str, value: float, unit: str, target: float, detail: str = "") -> None:
        self.missed += value > target
        verdict = "ok" if value <= target else "MISSED"
        figure = f"{value:.3f}" if target < 1.1 else f"{value:.2f}"
        limit = f"{target:g}{unit}"
        print(f"{title:<58}{figure:>8}{unit:<5} max {limit:<9}{verdict:<7}{detail}", flush=True)

    def compare(self, title: str, ours: Command, peer: Command, target: float, runs: int) -> None:
        """The median ratio of alternating runs, after one run of each to warm the caches."""
        pairs = [(ours.seconds(), peer.seconds()) for _ in range(runs + 1)][1:]
        medians = (f"{statistics.median(side) * 1000:.1f}" for side in zip(*pairs, strict=True))
        ratio = statistics.median(one / other for one, other in pairs)
        self.row(title, ratio, "x", target, " / ".join(medians) + " ms")
