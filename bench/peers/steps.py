#!/usr/bin/env python3
"""Times one Baum-Welch step and Viterbi in hmmc and in hmmlearn: in process, data loaded, one core.

Run it from the checkout, with a Python that has hmmlearn.
"""
import os
import re
import subprocess
import timeit

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy as np  # noqa: E402
from hmmlearn.hmm import PoissonHMM  # noqa: E402

STEP_COUNT, ITERATION_COUNT = 100_000, 5

go_output = subprocess.run(["go", "test", "./model", "-run", "^$", "-bench", "Steps", "-cpu", "1"], capture_output=True, check=True, text=True).stdout
for k in (3, 32):
    # The same model as BenchmarkSteps: rates 2 n^2, and a self-transition probability of 0.9.
    model = PoissonHMM(k, n_iter=ITERATION_COUNT, tol=-np.inf, init_params="", implementation="scaling", random_state=1)
    model.startprob_ = np.full(k, 1 / k)
    model.transmat_ = np.where(np.eye(k) == 1, 0.9, 0.1 / (k - 1))
    model.lambdas_ = 2.0 * np.arange(1, k + 1)[:, None] ** 2
    y, _ = model.sample(STEP_COUNT)
    for name, call, repeats in (("BaumWelch", model.fit, ITERATION_COUNT), ("Viterbi", model.decode, 1)):
        hmmlearn_ms = min(timeit.repeat(lambda: call(y), number=1, repeat=3)) / repeats * 1e3
        hmmc_ms = float(re.search(rf"{name}/K={k}\s+\d+\s+([\d.]+) ns", go_output)[1]) / 1e6
        print(f"{name:10} K={k:<3} ms: hmmc {hmmc_ms:.2f}   hmmlearn {hmmlearn_ms:.1f}   ratio {hmmlearn_ms / hmmc_ms:.1f}")
