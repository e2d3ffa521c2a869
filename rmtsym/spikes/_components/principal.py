"""The principal components of a matrix, and the noise that is left when some are removed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rmtsym._core.errors import InvalidValueError
from rmtsym.spikes._components.observed import COLUMNS, ROWS, Observed
from rmtsym.spikes._components.whitening import Whitening

_GRAM_ZERO = 1e-12  # what a Gram matrix, after many whitenings, may leave of an eigenvalue 0


@dataclass(frozen=True)
class Principal:
    """A centred matrix. The squares of its singular values are called energies."""

    matrix: np.ndarray
    energies: np.ndarray  # those above round-off, largest first
    basis: np.ndarray  # the singular vectors of the shorter side, those of round-off included
    samples: int  # one fewer than the rows, for the mean; this or the next is cut to the rank
    features: int
    constant: np.ndarray | None = None  # the unit vector over the rows that centring removed

    @property
    def beta(self) -> int:
        return 2 if np.iscomplexobj(self.matrix) else 1

    @cached_property
    def tails(self) -> np.ndarray:
        """The sum of each energy and the smaller ones, and then 0."""
        return np.r_[np.cumsum(self.energies[::-1])[::-1], 0]

    def sides(self, removed: int) -> tuple[int, int]:
        """Beside strong components, the rest is noise with a row and a column fewer for each."""
        shorter, longer = sorted((self.samples - removed, self.features - removed))
        return shorter, longer

    def vectors(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The U and V of the leading components: their part of the matrix is U·√energies·Vᴴ."""
        short, roots = self.basis[:, :count], np.sqrt(self.energies[:count])
        if self._is_tall:
            return self.matrix @ short / roots, short
        return short, self.matrix.conj().T @ short / roots

    def remainder(self, removed: int) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """The matrix less some components, and for each axis the directions in which that is 0."""
        left, right = self.vectors(removed)
        rest = self.matrix - (left * np.sqrt(self.energies[:removed])) @ right.conj().T
        null = self.basis[:, len(self.energies) :]
        if not self._is_tall:
            return rest, (np.c_[left, null], right.conj())
        left = left if self.constant is None else np.c_[left, self.constant]
        return rest, (left, np.c_[right, null].conj())

    @property
    def _is_tall(self) -> bool:
        return self.matrix.shape[0] >= self.matrix.shape[1]


def principal(data: Observed) -> Principal:
    """Those of the data as they are, down to the round-off of their entries."""
    x = data.matrix
    if x.ndim == 1:
        return _ranked(x, x**2, np.eye(0), data.samples, len(data.varies))
    tall = x if len(x) >= x.shape[1] else x.conj().T
    _, values, basis = np.linalg.svd(np.linalg.qr(tall, mode="r"))
    floor = max(data.rounding, 4 * np.finfo(float).eps * values[0]) * np.sqrt(x.shape).sum()
    constant = np.full(len(x), len(x) ** -0.5) if ROWS in data.axes else None
    energies = values[values > floor] ** 2
    return _ranked(x, energies, basis.conj().T, data.samples, x.shape[1], constant)


def whitened(data: Observed, whitenings: tuple[Whitening, Whitening]) -> Principal:
    """Those after whitening. This is called many times, so it goes through the Gram matrix."""
    x, samples, constant = whitenings[COLUMNS](data.matrix.T).T, data.samples, None
    if ROWS in data.axes:
        rows = whitenings[ROWS]
        x, constant = rows(x), rows(np.ones((len(x), 1)))[:, 0]
        constant = constant / np.linalg.norm(constant)
        x, samples = x - np.outer(constant, constant.conj() @ x), len(x) - 1
    tall = x if len(x) >= x.shape[1] else x.conj().T
    energies, basis = np.linalg.eigh(tall.conj().T @ tall)
    energies = energies[energies > _GRAM_ZERO * energies[-1]][::-1]
    return _ranked(x, energies, basis[:, ::-1], samples, x.shape[1], constant)


def _ranked(
    matrix: np.ndarray,
    energies: np.ndarray,
    basis: np.ndarray,
    samples: int,
    features: int,
    constant: np.ndarray | None = None,
) -> Principal:
    """Exact dependence, as in rows that sum to 1, leaves noise in fewer dimensions."""
    rank = min(len(energies), samples)
    if rank < max(min(samples, features) / 2, 2):
        raise InvalidValueError(
            f"the data have rank {rank} after centring, of a possible {min(samples, features)}, so "
            f"there is no noise above round-off to test against. Drop any rows or columns that "
            f"repeat others; otherwise the number of components is {rank}."
        )
    samples, features = (samples, rank) if features <= samples else (rank, features)
    return Principal(matrix, energies[:rank], basis, samples, features, constant)
