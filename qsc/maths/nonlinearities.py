"""The potentials V(|ψ|²) of the nonlinear Schrödinger equation (section 7.3)."""

from dataclasses import dataclass

from qsc.maths.arrays import Array
from qsc.maths.checks import check_number


@dataclass(frozen=True)
class Polynomial:
    """V(n) = g₁n + g₂n² + …, for `couplings` (g₁, g₂, …)."""

    couplings: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        for coupling in self.couplings:
            check_number("A coupling", coupling)

    def __call__(self, density: Array) -> Array:
        terms = (g * density**power for power, g in enumerate(self.couplings, start=1))
        return sum(terms, 0 * density)

    def __str__(self) -> str:
        terms = (f"{g:g}·n" + f"^{k}" * (k > 1) for k, g in enumerate(self.couplings, start=1) if g)
        return " + ".join(terms) or "0"

    @property
    def vanishes(self) -> bool:
        return not any(self.couplings)


@dataclass(frozen=True)
class Saturable:
    """V(n) = g / (1 + n)."""

    coupling: float

    def __post_init__(self) -> None:
        check_number("coupling", self.coupling)

    def __call__(self, density: Array) -> Array:
        return self.coupling / (1 + density)

    def __str__(self) -> str:
        return f"{self.coupling:g} / (1 + n)"

    @property
    def vanishes(self) -> bool:
        return not self.coupling


Nonlinearity = Polynomial | Saturable


def cubic(gamma: float) -> Polynomial:
    """V(n) = −γn (eq. 34)."""
    check_number("gamma", gamma)
    return Polynomial((-gamma,))


def cubic_quintic(mu: float, lam: float) -> Polynomial:
    """V(n) = −μ²n + λn². It stands in for the paper's Mexican hat, whose force is cubic again."""
    return Polynomial((-(mu**2), lam))
