"""The QSDA probe on a model's errors: python benchmarks/error_probe.py STATES.npz

hidden_states.py writes the file. Probes fit on its valid split, and are scored on its test one.
"""

import sys

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qsc
from qsc.training.metrics import auroc

arrays = dict(np.load(sys.argv[1]))
errors, wrong = arrays["valid_wrong"], arrays["test_wrong"]
hidden, confidence = (
    [arrays[f"{split}_{name}"] for split in ("valid", "test")] for name in ("hidden", "confidence")
)
# Neighbouring words are alike, so the intervals resample blocks of the text.
blocks = np.array_split(np.arange(len(wrong)), 50)
picks = np.random.default_rng(0).integers(len(blocks), size=(200, len(blocks)))
draws = [np.concatenate([blocks[each] for each in pick]) for pick in picks]


def report(name, scores):
    leads = [auroc(scores[at], wrong[at]) - auroc(-confidence[1][at], wrong[at]) for at in draws]
    low, high = np.quantile(leads, [0.025, 0.975])
    print(f"{name}: AUROC {auroc(scores, wrong):.3f}, lead {low:+.3f} to {high:+.3f}", flush=True)


print(
    f"{len(errors):,} words to fit, {len(wrong):,} to test, of which {wrong.mean():.1%} are errors"
)
report("softmax confidence", -confidence[1])
both = [
    np.column_stack([h, logit(c.clip(max=1 - 1e-6))])
    for h, c in zip(hidden, confidence, strict=True)
]
for name, (fitted, tested) in {"states": hidden, "states and confidence": both}.items():
    search = {"Cs": np.logspace(-4, -1, 4), "cv": 3, "scoring": "roc_auc", "max_iter": 300}
    regression = LogisticRegressionCV(l1_ratios=(0,), use_legacy_attributes=False, **search)
    linear = make_pipeline(StandardScaler(), regression).fit(fitted, errors)
    report(f"{name}, linear probe", linear.decision_function(tested))
    probe = qsc.train_probe(fitted, errors)
    report(f"{name}, QSDA's risk", probe.risk(tested))
    report(f"{name}, QSDA's entropy", probe.entropy(tested))
