import numpy as np
import pytest
from scipy.special import softmax

from qsc import maths
from tests.helpers import close


@pytest.mark.parametrize("beta", [-3, 0, 5, 1e6])
def test_weights_are_the_softmax_of_scaled_dot_products(rng, beta):
    overlaps = rng.uniform(-1, 1, (3, 6)) + 1j
    weights = maths.boltzmann_weights(maths.semantic_energies(overlaps, 16), beta)
    close(weights, softmax(beta * overlaps.real / 4, axis=-1))


def test_the_papers_amplitude_doubles_beta(rng):
    energies = rng.uniform(-0.3, 0.3, 5)
    born = np.exp(-5 * (energies + 1)) ** 2
    close(born / born.sum(), maths.boltzmann_weights(energies, 10))


def test_our_shift_has_far_less_shot_noise_than_a_shift_of_one(rng):
    energies = np.array([-0.2701, -0.2864])

    def spread(probabilities):
        counts = rng.binomial(100_000, probabilities, (2000, 2))
        return np.std(counts[:, 0] / counts.sum(axis=1))

    ours = maths.born_probabilities(energies, 5)
    assert ours.max() == 1
    assert spread(np.exp(-5 * (energies + 1))) > 20 * spread(ours)


def test_masked_words_get_no_weight():
    weights = maths.boltzmann_weights(np.array([0.0, -9, 0]), 5, mask=np.array([True, False, True]))
    close(weights, [0.5, 0, 0.5])
