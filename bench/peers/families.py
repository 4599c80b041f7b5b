#!/usr/bin/env python3
"""Benchmarks hmmc against CmdStan on models that the Gibbs sampler cannot fit, and checks that they agree.

    families.py HMMC STAN_DIRECTORY [--seed N] [WORKLOAD ...]

STAN_DIRECTORY holds the compiled programs. Stan starts at the true parameters, so that no chain remains in a minor mode.
"""
import argparse
import csv
import json
import math
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from race import Draws, compute_bulk_ess, read_chains, sample_stan, time_commands

MARKOV_PARAMS = {"pi": "uniform", "A": [[.9, .05, .05], [.05, .9, .05], [.05, .05, .9]]}
COVARIATE_PARAMS = {"lambda": [2, 8, 20], "transition_on": ["x"], "eta_x": [[0, .5, -.5], [.5, 0, 0], [-.5, .3, 0]]}
RATE_PRIOR, COEFFICIENT_PRIOR = "lambda ~ gamma(1, 0.01)", "eta ~ normal(0, 2)"
WORKLOADS = {  # Stan program, steps, parameters, priors
    "normal": ("normal", 10_000, {"family": "normal", "mu": [0, 3, 7], "sigma": [1, 1, 2]},
               ["mu ~ normal(0, 20)", "sigma ~ lognormal(0, 2)"]),
    "negbinomial": ("negbinomial", 10_000, {"family": "negbinomial", "lambda": [2, 10, 40], "phi": [5, 10, 10]},
                    [RATE_PRIOR, "phi ~ lognormal(2, 2)"]),
    "covariate": ("covariate", 10_000, COVARIATE_PARAMS, [RATE_PRIOR, COEFFICIENT_PRIOR]),
    "both-covariates": ("covariate", 500, {**COVARIATE_PARAMS, "emission_on": ["x"], "beta_x": [.3, -.2, .1]},
                        [RATE_PRIOR, COEFFICIENT_PRIOR, "beta ~ normal(0, 2)"]),
}


def compute_mean_and_mcse(chains: list[list[float]]) -> tuple[float, float]:
    pooled = [v for c in chains for v in c]
    return statistics.fmean(pooled), statistics.stdev(pooled) / math.sqrt(min(compute_bulk_ess(chains), len(pooled)))


def run_benchmark(name: str, hmmc: str, stan: Path, seed: int, work_directory: Path) -> str:
    program, steps, params, priors = WORKLOADS[name]
    rng = random.Random(seed)
    x = [rng.gauss(0, 1) for _ in range(steps)]
    mean = statistics.fmean(x)
    x = [v - mean for v in x]
    (work_directory / "design.csv").write_text("x\n" + "".join(f"{v!r}\n" for v in x))
    (work_directory / "params.json").write_text(json.dumps({**MARKOV_PARAMS, **params}))
    size = ["--design", work_directory / "design.csv"] if program == "covariate" else ["--length", str(steps)]
    text = subprocess.run([hmmc, "simulate", "--params", work_directory / "params.json", *size, "--seed", str(seed)],
                          capture_output=True, check=True, text=True).stdout
    y = [json.loads(row["y"]) for row in csv.DictReader(text.splitlines())]
    (work_directory / "data.csv").write_text("y,x\n" + "".join(f"{a!r},{b!r}\n" for a, b in zip(y, x)))
    index = {v: i for i, v in enumerate(sorted(set(y)), 1)}
    (work_directory / "data.json").write_text(json.dumps({"K": 3, "T": steps, "D": len(index), "E": int("beta_x" in params), "y": y, "x": x,
                                               "value": list(index), "idx": [index[v] for v in y]}))
    start = {k: params[k] for k in ("mu", "sigma", "lambda", "phi", "beta_x") if k in params}
    slope = [row[:i] + row[i + 1:] for i, row in enumerate(COVARIATE_PARAMS["eta_x"])]
    (work_directory / "init.json").write_text(json.dumps({**start, "A": MARKOV_PARAMS["A"], "slope": slope}))

    flags = [f"--prior={p}" for p in priors] + [f"--{k.replace('_', '-')}=x" for k in params if k.endswith("_on")]
    hmmc_seconds, _ = time_commands([[hmmc, "fit", work_directory / "data.csv", "--column", "y", "--family", params.get("family", "poisson"), "--states", "3",
                                      "--initial", "uniform", "--seed", str(seed), "--no-report", "--out", work_directory / name, *flags]])
    stan_seconds, stan_draws = sample_stan(str(stan / f"{program}_hmm"), work_directory, seed)
    hmmc_draws: Draws = read_chains(sorted((work_directory / name / "draws").glob("chain-*.csv")))
    shared = [n for n in hmmc_draws if n in stan_draws and not n.endswith("__") and len(set(hmmc_draws[n][0])) > 1]
    ess_rates = [min(compute_bulk_ess(draws[n]) for n in shared) / seconds for draws, seconds in ((hmmc_draws, hmmc_seconds), (stan_draws, stan_seconds))]
    if ess_rates[1] * stan_seconds < 400:
        return f"{name:16} CmdStan did not converge, so there is nothing to compare"
    pairs = [(compute_mean_and_mcse(hmmc_draws[n]), compute_mean_and_mcse(stan_draws[n])) for n in shared]
    max_z = max(abs(a - b) / math.hypot(da, db) for (a, da), (b, db) in pairs)
    return (f"{name:16} ESS/s: hmmc {ess_rates[0]:,.1f}   stan {ess_rates[1]:,.1f}   hmmc/stan {ess_rates[0] / ess_rates[1]:.1f}   "
            f"{len(shared)} means differ by at most {max_z:.1f} Monte Carlo errors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("hmmc")
    parser.add_argument("stan", type=Path)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=" ".join(WORKLOADS))
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_intermixed_args()
    for name in args.workloads:
        with tempfile.TemporaryDirectory() as work_directory:
            print(run_benchmark(name, args.hmmc, args.stan, args.seed, Path(work_directory)), flush=True)


if __name__ == "__main__":
    main()
