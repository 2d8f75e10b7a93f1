import numpy as np
import pytest

from qsc import maths
from qsc.maths import Ensemble
from tests.helpers import close, density_matrix, random_states


@pytest.mark.parametrize(("words", "dimension"), [(1, 4), (3, 8), (8, 8), (20, 4)])
def test_top_eigenvector_matches_the_dense_matrix_in_the_centroid_gauge(rng, words, dimension):
    values = Ensemble(rng.dirichlet(np.ones(words)), random_states(rng, words, dimension))
    eigenvalues, vectors = np.linalg.eigh(density_matrix(values))
    top = vectors[:, -1]
    along = np.vdot(top, values.weights @ values.states)
    close(maths.top_eigenvector(values), top * along / abs(along))
    close(maths.spectrum(values), eigenvalues[::-1][: min(words, dimension)])


def test_a_near_tie_that_defeats_power_iteration_is_exact():
    close(maths.top_eigenvector(Ensemble(np.array([0.50001, 0.49999]), np.eye(2))), [1, 0])


def test_a_tie_gives_the_centroids_shadow_in_any_basis(rng):
    basis = np.linalg.qr(random_states(rng, 4, 4))[0]
    values = Ensemble(np.array([0.4, 0.4, 0.2]), basis[:3])
    close(maths.top_eigenvector(values), (basis[0] + basis[1]) / np.sqrt(2))


@pytest.mark.parametrize("aggregate", [maths.top_eigenvector, maths.centroid])
@pytest.mark.parametrize("copies", [1, 3])
def test_values_that_cancel_give_the_first_most_attended(rng, aggregate, copies):
    value = random_states(rng, 4)
    values = Ensemble(np.full(2 * copies, 0.5 / copies), np.array([value, -value] * copies))
    close(aggregate(values), value)


def test_a_centroid_outside_the_top_eigenspace_is_not_used():
    values = Ensemble(np.array([0.4, 0.3, 0.3]), np.array([[0.0, 1], [-1, 0], [1, 0]]))
    close(maths.top_eigenvector(values), [-1, 0])


def test_a_batch_equals_its_rows(rng):
    batch = Ensemble(rng.dirichlet(np.ones(3), 5), random_states(rng, 5, 3, 8))
    rows = [maths.top_eigenvector(Ensemble(*row)) for row in zip(*batch, strict=True)]
    close(maths.top_eigenvector(batch), rows)


def test_the_paper_gauge_makes_component_zero_real_and_negative(rng):
    state = random_states(rng, 8)
    turned = maths.paper_gauge(state)
    close([turned[0], abs(np.vdot(turned, state))], [-abs(state[0]), 1])


def test_mixing_is_convex_in_the_density_matrices(rng):
    a, b = (Ensemble(rng.dirichlet(np.ones(k)), random_states(rng, k, 4)) for k in (2, 3))
    mixed = density_matrix(maths.mix([a, b], [0.2, 0.8]))
    close(mixed, 0.2 * density_matrix(a) + 0.8 * density_matrix(b))
