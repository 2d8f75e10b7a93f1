import numpy as np
from sklearn.base import clone

import qsc
from qsc.data.datasets import load_dataset
from tests.models.qsda.samples import SMALL


def test_it_learns_the_senses_and_abstains_where_it_is_least_sure():
    train, test = (load_dataset("bank-river", task="wsd", split=s) for s in ("train", "test"))
    settings = SMALL | {"routing": False, "refit": False, "validation": 0.3}
    estimator = clone(qsc.QSDADisambiguator(vectors="none", **settings))
    assert estimator.fit(train.texts, train.labels).score(test.texts, test.labels) > 0.8
    confidences = estimator.predict_proba(test.texts).max(axis=1)
    unsure = estimator.abstains(test.texts, error_rate=0.05)
    assert confidences[unsure].max() < confidences[~unsure].min()
    assert np.all(
        [0 < each["entropy"] < np.log(2) for each in estimator.model_.training["history"]]
    )
    assert clone(qsc.QSDAClassifier()).get_params()["arch"] == "qsda"
