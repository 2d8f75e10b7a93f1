"""Matrix product states of a probability tensor. A core is (left bond, states, right bond)."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from qsc.maths.arrays import Array, namespace


def sequential_svd(
    tensor: Array, *, cutoff: float = 0.0, bond: int | None = None
) -> tuple[list[Array], list[Array]]:
    """The cores of the tensor at Frobenius norm 1, and all the singular values met at each bond.

    A bond keeps the values above the `cutoff`: at least one, and at most `bond`.

    >>> cores, _ = sequential_svd(np.ones((2, 3, 2)), cutoff=1e-9)
    >>> [core.shape for core in cores]
    [(1, 2, 1), (1, 3, 1), (1, 2, 1)]
    """
    cores, spectra, rest = [], [], tensor[None] / np.linalg.norm(tensor)
    for size in tensor.shape[:-1]:
        left, values, right = np.linalg.svd(rest.reshape(len(rest) * size, -1), full_matrices=False)
        kept = max(1, int(np.sum(values[:bond] > cutoff)))
        cores.append(left[:, :kept].reshape(-1, size, kept))
        spectra.append(values)
        rest = values[:kept, None] * right[:kept]
    return [*cores, rest.reshape(len(rest), -1, 1)], spectra


def born_cores(isometries: Array) -> Array:
    """The cores of a Born MPS's probabilities, whose bonds are pairs of its amplitudes' bonds.

    Shapes: (..., χ, states, hidden, χ) to (..., χ², states, χ²). The hidden index is summed out.
    """
    *leading, bond, states, _, _ = isometries.shape
    pairs = namespace(isometries).einsum("...asrc,...bsrd->...abscd", isometries, isometries)
    return pairs.reshape(*leading, bond**2, states, bond**2)


def futures(cores: Sequence[Array]) -> list[Array]:
    """For each site, the vector that sums out all the sites after it. Its length is 1."""
    vectors = [np.ones(1)]
    for core in cores[:0:-1]:
        vector = core.sum(axis=1) @ vectors[-1]
        vectors.append(vector / np.linalg.norm(vector))
    return vectors[::-1]


def branches(pasts: Array, core: Array) -> Array:
    """Where each state takes each past: (N, left) to (N, states, right)."""
    return (pasts @ core.reshape(len(core), -1)).reshape(len(pasts), *core.shape[1:])


def pinned(branched: Array, possible: Array) -> Array:
    """The pasts once the site is known to be in one of the `possible` states (N, states)."""
    pasts = np.einsum("nsr,ns->nr", branched, possible.astype(float))
    return pasts / np.sqrt(np.einsum("nr,nr->n", pasts, pasts) + np.finfo(float).tiny)[:, None]


def marginal(cores: Sequence[Array], start: int, stop: int) -> Array:
    """The probabilities of a range of sites, with an axis for each."""
    past = futures([core.T for core in cores[: start + 1][::-1]])[0]
    table = reduce(lambda a, b: np.tensordot(a, b, 1), cores[start:stop], past)
    sizes = np.abs(table @ futures(cores)[stop - 1])
    return sizes / sizes.sum()


def bond_spectra(cores: Sequence[Array]) -> list[Array]:
    """The singular values at each bond, of the tensor at Frobenius norm 1, without forming it."""

    def factors(chain: Sequence[Array]) -> list[Array]:
        found = [np.ones((1, 1))]
        for core in chain[:-1]:
            factor = np.linalg.qr(branches(found[-1], core).reshape(-1, core.shape[-1])).R
            found.append(factor / np.linalg.norm(factor))
        return found[1:]

    pairs = zip(factors(cores), factors([core.T for core in cores[::-1]])[::-1], strict=True)
    spectra = [np.linalg.svdvals(left @ right.T) for left, right in pairs]
    return [values / np.linalg.norm(values) for values in spectra]
