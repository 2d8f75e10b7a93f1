import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from qsc import maths
from qsc.maths import NLSE, Ensemble
from tests.helpers import close, density_matrix, random_states

TERMS = {"XYI": 0.7, "ZIZ": -0.4, "IYX": 0.3, "YYY": 0.2, "III": 0.1}
MATRIX = SparsePauliOp.from_list(TERMS.items()).to_matrix()
ENERGIES = np.linspace(-1, 2, 8)
HAMILTONIANS = {
    "zero": (None, np.zeros((8, 8))),
    "diagonal": (maths.DiagonalHamiltonian(ENERGIES), np.diag(ENERGIES)),
    "pauli": (
        maths.PauliHamiltonian(SparsePauliOp(list(TERMS), list(TERMS.values())).to_list()),
        MATRIX,
    ),
    "dense": (maths.DenseHamiltonian(MATRIX), MATRIX),
}
POTENTIALS = {
    "cubic": (maths.cubic(1.5), lambda n: -1.5 * n),
    "polynomial": (maths.Polynomial((1, -2, 3)), lambda n: n - 2 * n**2 + 3 * n**3),
    "saturable": (maths.Saturable(2.0), lambda n: 2 / (1 + n)),
    "cubic-quintic": (maths.cubic_quintic(1.2, 3), lambda n: -1.44 * n + 3 * n**2),
}


def integrate(change, start, time):
    solution = solve_ivp(change, (0, time), start.ravel(), "DOP853", rtol=1e-12, atol=1e-13)
    return solution.y[:, -1].reshape(start.shape)


def reference(state, matrix, potential, time):
    return integrate(lambda _, y: -1j * (matrix @ y + potential(abs(y) ** 2) * y), state, time)


@pytest.mark.parametrize("method", ["auto", "closed", "split", "rk4"])
def test_every_method_gives_the_closed_form(rng, method):
    states = random_states(rng, 3, 8)
    evolved = NLSE(maths.cubic(0.4), method=method).evolve(states)
    close(evolved, states * np.exp(1j * 0.4 * 2.5 * abs(states) ** 2), 1e-8)


@pytest.mark.parametrize("free", HAMILTONIANS)
@pytest.mark.parametrize("kind", POTENTIALS)
def test_each_nonlinearity_and_hamiltonian_matches_scipy(rng, kind, free):
    (nonlinearity, potential), (hamiltonian, matrix) = POTENTIALS[kind], HAMILTONIANS[free]
    state = random_states(rng, 8)
    nlse = NLSE(nonlinearity, hamiltonian=hamiltonian, time=1, steps=300, hbar=2)
    close(nlse.evolve(state), reference(state, matrix, potential, 0.5), 1e-6)


@pytest.mark.parametrize("free", ["pauli", "dense"])
@pytest.mark.parametrize(("method", "order"), [("split", 2), ("rk4", 4)])
def test_order_of_convergence(rng, method, order, free):
    state = random_states(rng, 8)
    nonlinearity, potential = POTENTIALS["cubic"]
    exact = reference(state, MATRIX, potential, 1)
    options = {"hamiltonian": HAMILTONIANS[free][0], "time": 1, "method": method}
    errors = [
        np.linalg.norm(NLSE(nonlinearity, steps=steps, **options).evolve(state) - exact)
        for steps in (20, 40, 80)
    ]
    close(-np.diff(np.log2(errors)), order, 0.1)


def test_the_split_step_keeps_the_norm_where_rk4_drifts(rng):
    state, options = random_states(rng, 8), {"hamiltonian": HAMILTONIANS["pauli"][0], "steps": 5}
    close(np.linalg.norm(NLSE(maths.cubic(3), **options).evolve(state)), 1, 1e-13)
    drifted = NLSE(maths.cubic(3), method="rk4", **options).evolve(state)
    assert abs(np.linalg.norm(drifted) - 1) > 1e-4


def test_a_soliton_travels_and_keeps_its_shape():
    x, dx = np.linspace(-20, 20, 256, endpoint=False, retstep=True)
    wavenumbers = 2 * np.pi * np.fft.fftfreq(256, dx)
    kinetic = np.fft.ifft(wavenumbers[:, None] ** 2 / 2 * np.fft.fft(np.eye(256), axis=0), axis=0)

    def soliton(t, speed=1.5):  # of i u_t = −u_xx / 2 − |u|² u, scaled to unit norm
        phase = speed * x + (1 - speed**2) * t / 2
        return np.sqrt(dx / 2) / np.cosh(x + 3 - speed * t) * np.exp(1j * phase)

    options = {"hamiltonian": maths.DenseHamiltonian(kinetic), "time": 4, "steps": 1000}
    close(NLSE(maths.cubic(2 / dx), **options).evolve(soliton(0)), soliton(4), 1e-4)
    assert abs(NLSE(maths.cubic(0), **options).evolve(soliton(0)) - soliton(4)).max() > 0.1


def test_without_nonlinearity_it_is_the_matrix_exponential(rng):
    state = random_states(rng, 8)
    nlse = NLSE(maths.cubic(0), hamiltonian=HAMILTONIANS["dense"][0], steps=1)
    close(nlse.evolve(state), expm(-2.5j * MATRIX) @ state)


@pytest.mark.parametrize("method", ["split", "rk4"])
def test_an_ensemble_solves_the_von_neumann_equation_and_keeps_its_spectrum(rng, method):
    start = Ensemble(rng.dirichlet(np.ones(3)), random_states(rng, 3, 8))

    def change(_, flat):
        rho = flat.reshape(8, 8)
        generator = MATRIX - 2 * np.diag(np.diag(rho))
        return (-1j * (generator @ rho - rho @ generator)).ravel()

    hamiltonian = HAMILTONIANS["dense"][0]
    nlse = NLSE(maths.cubic(2), hamiltonian=hamiltonian, time=1, steps=500, method=method)
    end = nlse.evolve_mixed(start)
    close(density_matrix(end), integrate(change, density_matrix(start), 1), 1e-6)
    close(maths.spectrum(end), maths.spectrum(start))


def test_the_mixed_closed_form(rng):
    start = Ensemble(rng.dirichlet(np.ones(3)), random_states(rng, 3, 4))
    rho = density_matrix(start)
    gaps = np.subtract.outer(np.diag(rho), np.diag(rho))
    close(density_matrix(NLSE(maths.cubic(2)).evolve_mixed(start)), rho * np.exp(5j * gaps))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: maths.cubic(float("nan")), "gamma"),
        (lambda: NLSE(maths.cubic(1), steps=0), "steps"),
        (
            lambda: NLSE(maths.cubic(1), hamiltonian=HAMILTONIANS["dense"][0], method="closed"),
            "closed",
        ),
        (
            lambda: NLSE(maths.cubic(1), hamiltonian=HAMILTONIANS["pauli"][0]).evolve(np.ones(4)),
            "acts on 8",
        ),
        (lambda: maths.DenseHamiltonian(np.eye(512)), "8 qubits"),
        (lambda: maths.DenseHamiltonian(np.triu(np.ones((2, 2)))), "Hermitian"),
        (lambda: maths.PauliHamiltonian({"XA": 1}), "labels"),
        (lambda: maths.PauliHamiltonian({"XX": 1j}), "real"),
    ],
)
def test_bad_settings_are_refused(build, message):
    with pytest.raises(maths.InputError, match=message):
        build()
