# Writes sensitivity.json with ArviZ (arviz-stats 1.3.2) from draws in summary.json:
#   python reference.py
import json

import numpy as np
from arviz_stats.base import array_stats as stats

x = np.array(json.load(open("summary.json"))["mixing"]["chains"])
alphas = 1 / 1.01, 1.01
cases = {}
for name, centre, sd in ("weak", 0, 10), ("narrow", 0, 1.2), ("conflict", 8, 2):
    log_prior = -0.5 * ((x - centre) / sd) ** 2
    weights = [np.exp(stats._power_scale_lw(log_prior, a)) for a in alphas]
    expected = stats._power_scale_sense(x, *weights, *alphas)
    cases[name] = {"centre": centre, "sd": sd, "expected": float(expected)}
json.dump(cases, open("sensitivity.json", "w"), indent=1)
