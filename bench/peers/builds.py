#!/usr/bin/env python3
"""Compare builds of hmmc by effective draws per CPU second, each under its own default priors.

    bench/peers/builds.py OLD_HMMC NEW_HMMC --workload quakes-k3 k3-t1k

The measure is the smallest bulk ESS over lambda and A, divided by the user and system time of the
process. Each figure is the median over the seeds.
"""

import argparse
import json
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

from race import WORKLOADS, Workload, simulate_workload

ALL_WORKLOADS = WORKLOADS | {
    "k5-t500": lambda seed: simulate_workload([2, 12, 30, 56, 90], 500, .96, seed),
    "k8-t1k": lambda seed: simulate_workload([2, 12, 30, 56, 90, 132, 182, 240], 1_000, .95, seed),
}


def get_child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_fit(executable: str, workload: Workload, seed: int) -> tuple[float, float, float]:
    """Returns the effective draws per CPU second and per 1,000 gradients, and the CPU seconds."""
    with tempfile.TemporaryDirectory() as directory:
        data_path = Path(directory) / "data.csv"
        data_path.write_text("id,count\n" + "".join(f"{i},{y}\n" for i, s in enumerate(workload.sequences) for y in s))
        start = get_child_seconds()
        output = subprocess.run([executable, "fit", data_path, "--column", "count", "--sequence", "id", "--family", "poisson",
                                 "--states", str(workload.states), "--initial", workload.initial, "--seed", str(seed), "--threads", "1",
                                 "--json", "--no-report", "--out", Path(directory) / "run"], capture_output=True, check=False).stdout
        seconds = get_child_seconds() - start
    document = json.loads(output)
    ess = min(p["ess_bulk"] for p in document["parameters"] if p["name"].startswith(("lambda[", "A[")))
    return ess / seconds, 1000 * ess / document["sampler"]["gradients"], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executables", nargs="+")
    parser.add_argument("--workload", nargs="+", choices=ALL_WORKLOADS, required=True)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    print("| Workload | Build | ESS per CPU second | ESS per 1,000 gradients | CPU seconds |\n|---|---|--:|--:|--:|")
    for name in arguments.workload:
        by_seed = [[measure_fit(executable, ALL_WORKLOADS[name](seed), seed) for executable in arguments.executables]
                   for seed in range(1, arguments.seeds + 1)]
        for executable, results in zip(arguments.executables, zip(*by_seed)):
            per_second, per_gradient, seconds = map(statistics.median, zip(*results))
            print(f"| {name} | {Path(executable).name} | {per_second:,.0f} | {per_gradient:.0f} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
