#!/usr/bin/env python3
"""Summarise a long run of gibbs.c as a reference posterior for testdata/posterior.

    cc -O3 -march=native -ffast-math -DK=3 bench/peers/gibbs.c -lm -o gibbs3
    bench/peers/reference_posterior.py ./gibbs3 3 testdata/two-regimes.csv > testdata/posterior/redundant3.csv

The model has a stationary initial distribution, A ~ dirichlet(1) and lambda ~ gamma(1, 0.1).
"""

import array
import math
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

DRAW_COUNT, THINNING, BATCH_COUNT = 100_000, 40, 50


def main() -> None:
    executable, state_count, data_path = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    with tempfile.NamedTemporaryFile("w") as counts:
        counts.write(data_path.read_text().split("\n", 1)[1])
        counts.flush()
        arguments = [executable, counts.name, 1, 1, 1, 0.1, 10_000, DRAW_COUNT, THINNING, 1]
        values = array.array("d", subprocess.run(map(str, arguments), check=True, capture_output=True).stdout)
    states = range(1, state_count + 1)
    names = [f"lambda[{k}]" for k in states] + [f'"A[{i},{j}]"' for i in states for j in states]
    print("parameter,mean,mcse,sd,q5,q50,q95")
    for index, name in enumerate(names):
        draws = values[index :: len(names) + 1]
        size = len(draws) // BATCH_COUNT
        batch_means = [statistics.fmean(draws[b * size : (b + 1) * size]) for b in range(BATCH_COUNT)]
        quantiles = statistics.quantiles(draws, n=20)
        row = [statistics.fmean(draws), statistics.stdev(batch_means) / math.sqrt(BATCH_COUNT), statistics.stdev(draws), *quantiles[::9]]
        print(name, *(f"{x:.6g}" for x in row), sep=",")


if __name__ == "__main__":
    main()
