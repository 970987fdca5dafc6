"""Whether a fit's intervals cover and its tests keep their level, for noise that is slow.

    python calibration.py [SEEDS]

Each row is the mean over the seeds, or the share of them in which a true hypothesis is rejected.
"""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from neurons import along_a_path, foraging, turning

if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
    for behaviour in (turning, foraging):
        for length in (0, 3, 10, 30, 100):
            scores = [along_a_path(behaviour, length, seed) for seed in seeds]
            columns = {name: np.array([score[name] for score in scores]) for name in scores[0]}
            for test in ("no tuning", "equal metrics"):
                columns[test] = columns[test] < 0.05
            means = "  ".join(f"{name} {values.mean():.3f}" for name, values in columns.items())
            print(f"{behaviour.__name__:9} correlation over {length:3} rows  {means}", flush=True)
