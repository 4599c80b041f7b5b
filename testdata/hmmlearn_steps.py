"""Writes hmmlearn.json: ten steps of hmmlearn's categorical Baum-Welch, from a start with zeros."""
import json
from pathlib import Path

import numpy as np
from hmmlearn.hmm import CategoricalHMM

model = CategoricalHMM(3, n_iter=1, init_params="", random_state=1)
model.startprob_ = np.array([0.6, 0.4, 0])
model.transmat_ = np.array([[0.7, 0.3, 0], [0.1, 0.6, 0.3], [0.2, 0.2, 0.6]])
model.emissionprob_ = np.array([[0.5, 0.3, 0.2, 0], [0.1, 0.4, 0.4, 0.1], [0, 0.1, 0.3, 0.6]])
sequences = [model.sample(n, random_state=n)[0] for n in (1, 40, 300)]
steps = []
for _ in range(11):
    steps.append({"family": "categorical", "symbols": [0, 1, 2, 3], "pi": model.startprob_.tolist(),
                  "A": model.transmat_.tolist(), "B": model.emissionprob_.tolist()})
    model.fit(np.concatenate(sequences), [len(s) for s in sequences])
result = {"sequences": [s.ravel().tolist() for s in sequences], "steps": steps}
Path(__file__).with_name("hmmlearn.json").write_text(json.dumps(result) + "\n")
