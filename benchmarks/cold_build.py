"""Time `cargo build --release` in a fresh clone of each of some commits, without the downloads.

python benchmarks/cold_build.py 1d82be8 HEAD
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def seconds(commit: str) -> tuple[float, float]:
    """The time on the clock, and on all cores together."""
    with tempfile.TemporaryDirectory() as clone:
        subprocess.run(["git", "clone", "--quiet", Path(__file__).parents[1], clone], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=clone, check=True)
        subprocess.run(["cargo", "fetch", "--quiet", "--locked"], cwd=clone, check=True)
        start, before = time.perf_counter(), os.times()
        subprocess.run(["cargo", "build", "--quiet", "--release"], cwd=clone, check=True)
        return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


if __name__ == "__main__":
    for commit in sys.argv[1:]:
        print("{}: {:.0f} s, and {:.0f} s of CPU".format(commit, *seconds(commit)), flush=True)
