from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from qsc.training import metrics
from qsc.training.baselines import KneserNey
from tests.helpers import close


@pytest.mark.parametrize("seed", range(5))
def test_scores_are_scikit_learns_and_scipys(seed):
    rng = np.random.default_rng(seed)
    probabilities, labels = rng.dirichlet([1, 1, 1, 0.3], 50), rng.integers(3, size=50)
    found = metrics.class_scores(metrics.Answers.of(probabilities, labels), labels)
    right = probabilities.argmax(axis=1) == labels
    close(found["accuracy"], right.mean())
    close(found["macro_f1"], reference.f1_score(labels, probabilities.argmax(1), average="macro"))
    close(found["nll"], reference.log_loss(labels, probabilities, labels=range(4)))
    close(found["intervals"]["accuracy"], stats.binomtest(right.sum(), 50).proportion_ci(), 1e-9)
    other = rng.random(50) < 0.5
    wins, losses = np.sum(right & ~other), np.sum(other & ~right)
    close(metrics.paired_p_value(right, other), stats.binomtest(wins, wins + losses).pvalue)


def test_calibration_error_by_hand():
    confidences, right = np.array([0.95, 0.95, 0.55, 1.0]), np.array([True, False, True, True])
    close(metrics.calibration_error(confidences, right), (abs(2.9 - 2) + 0.45) / 4)


def test_the_f1_interval_covers_the_truth_at_about_its_rate():
    rng, covered = np.random.default_rng(1), 0
    truth = np.mean([2 * 0.72 / (0.8 + 0.76), 2 * 0.16 / (0.2 + 0.24)])
    for _ in range(60):
        labels, guesses = np.divmod(rng.choice(4, 150, p=[0.72, 0.08, 0.04, 0.16]), 2)
        answers = metrics.Answers.of(np.eye(2)[guesses], labels)
        low, high = metrics.class_scores(answers, labels)["intervals"]["macro_f1"]
        covered += low <= truth <= high
    assert covered >= 53


@pytest.mark.parametrize("order", [2, 3])
def test_kneser_ney_sums_to_one_after_any_history(order):
    rng = np.random.default_rng(order)
    model = KneserNey.fit(rng.integers(5, size=60), order=order)
    for history in rng.integers(6, size=(10, 2)):
        close(sum(model.likelihoods(np.append(history, w), size=6)[-1] for w in range(6)), 1)


def test_the_bigram_is_the_textbook_formula():
    stream = np.random.default_rng(0).integers(4, size=25)
    pairs = Counter(pairwise(stream))
    ends = Counter(word for _, word in pairs)
    assert len(ends) == 4  # so discounting the unigram towards uniform moves 0.75 / 4 to each
    after = {word: count for (first, word), count in pairs.items() if first == 1}
    expected = max(after.get(2, 0) - 0.75, 0) + 0.75 * len(after) * ends[2] / len(pairs)
    found = KneserNey.fit(stream, order=2).likelihoods(np.array([1, 2]), size=4)
    close(found, expected / sum(after.values()))
