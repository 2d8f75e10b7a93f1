import numpy as np
import pytest
from scipy.linalg import block_diag, polar

import qsc
from qsc.maths import Ansatz, Unitary, weights
from qsc.training.ansatz_fit import fit_ansatz
from tests.helpers import close

rng = np.random.default_rng(0)


def test_a_planted_low_rank_difference_is_found():
    up = rng.normal(size=(48, 12))
    gap = rng.normal(size=(12, 3)) @ rng.normal(size=(3, 48))
    shares = weights.goldstone_shares(up, up.T + gap)
    assert shares[1] < 0.99
    close(shares[2:], 1)
    close(weights.transpose_error(up, up.T + gap), np.linalg.norm(gap) / np.linalg.norm(up))


def test_blockwise_transposes_show_only_in_the_blocks():
    up, other = rng.normal(size=(2, 400, 100))
    inside = block_diag(*[np.ones((100, 25))] * 4) > 0
    down = np.where(inside, up, other).T
    close(weights.block_transpose_errors(up, down, heads=4), 0)
    close(weights.transpose_error(up, down), (2 * 3 / 4) ** 0.5, 0.02)
    close(weights.block_transpose_errors(up, other.T, heads=4), 2**0.5, 0.08)


def test_matrices_of_the_wrong_shape_are_refused():
    with pytest.raises(qsc.InputError, match="transpose"):
        weights.transpose_error(np.ones((4, 2)), np.ones((4, 2)))


def test_an_ansatz_fits_its_own_unitary_and_never_beats_the_polar_factor():
    ansatz = Ansatz(2, depth=3, rotations="ry+rz")
    own = 3 * Unitary.from_ansatz(ansatz, rng.normal(0, 0.5, ansatz.size)).matrix(2)
    other = rng.normal(size=(4, 4))
    found = fit_ansatz(ansatz, [own, other])
    assert found.errors[0] < 0.02
    nearest = polar(other)[0]
    best = np.linalg.norm(np.vdot(nearest, other) / 4 * nearest - other) / np.linalg.norm(other)
    close(found.floors, [0, best], 1e-7)
    assert best - 1e-9 <= found.errors[1] < 1
