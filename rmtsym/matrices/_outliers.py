"""The eigenvalues that terms of finite rank push out of a spectrum, and their eigenvectors.

Write the matrix as W + VCVᵀ, where V has a few columns, which may be random. Its eigenvalues
outside those of W are where H(z) = C⁻¹ + Vᵀ(W − z)⁻¹V is singular (Benaych-Georges & Nadakuditi
2011). Each entry of H has a deterministic equivalent. H rises with z, so each of its eigenvalues
crosses 0 at most once in a gap, and none is missed.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, ClassVar, NamedTuple

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from rmtsym._algebra import words
from rmtsym._algebra.words import Blocks, Side, Times, Word
from rmtsym._core.arrays import real_array
from rmtsym._core.errors import ConvergenceError, InvalidValueError, TooLargeError
from rmtsym._core.model import Model, Rule
from rmtsym._core.printing import latex, plain
from rmtsym._core.types import Numbers, Seed
from rmtsym._nodes.expressions.finite_rank import columns_of, widths_of, without_finite_rank
from rmtsym.laws import Law
from rmtsym.matrices._bulk import bulk
from rmtsym.matrices._equivalents.solving import Bound
from rmtsym.matrices._instance import Instance, resolvent_of
from rmtsym.matrices._reading import require_matrix
from rmtsym.matrices._types import Inputs

_MAX_COLUMNS = 64
# The shares of a gap at which its ends are tried, until the signs of H stand clear of its error.
_MARGINS = 10.0 ** np.arange(-10, -1, 1.5)
_PILOTS = 8  # draws that show how far each outlier scatters
_ASIDE = 1e-6  # the share of its distance from the bulk by which z leaves the axis, for a slope
_SAME = 1e-9  # the relative distance within which two outliers share an eigenspace
_SCALAR = Side(sp.S.One, is_finite=True)


def outliers(expression: sp.MatrixExpr, values: Inputs | None = None) -> Outliers:
    """The eigenvalues outside the bulk of a symmetric expression with terms of finite rank.

    Parameters
    ----------
    expression : sympy.MatrixExpr
        Its terms of finite rank are made of vectors, or of matrices with a few columns. They may
        be random, and may stand anywhere: in a sum, in a product or in an inverse. A large
        eigenvalue inside an array is no such term, and makes a small bulk of its own.
    values : dict
        A number for each parameter and side, and an array for each deterministic matrix, as for
        `System.solve`.

    Returns
    -------
    Outliers
        It has the ``locations``, the ``overlaps`` with any vector, and the ``bulk``.

    Raises
    ------
    ValueError
        If the expression is not symmetric, or a value is missing or unfit.

    Examples
    --------
    >>> import numpy as np, sympy as sp, rmtsym as rmt
    >>> d = sp.Symbol("d")
    >>> G, u = rmt.GaussianMatrix("G", d, d), sp.MatrixSymbol("u", d, 1)
    >>> vector = np.eye(100)[0]
    >>> found = outliers((G + G.T) / sp.sqrt(2 * d) + 2 * u @ u.T, {u: vector})
    >>> found.locations.round(9), found.overlaps(vector).round(9)
    (array([2.5]), array([0.75]))
    """
    instance = Instance.of(require_matrix(expression, square=True), values, has_outliers=True)
    found = Outliers(instance.symmetric())
    found.locations  # noqa: B018  (so that whatever is wrong is raised here)
    return found


class _Crossings(NamedTuple):
    """Each outlier, largest first."""

    locations: np.ndarray
    branches: np.ndarray  # which eigenvalue of H is 0 there
    distances: np.ndarray  # from the bulk


class _Secular:
    """H(z), in the eigenvectors of C. ``instance`` has whatever letters the columns of V need."""

    def __init__(self, instance: Instance) -> None:
        word, dyads = without_finite_rank(instance.word, instance.factors)
        self._resolvent = resolvent_of(Times(sp.S.Zero) if word is None else word)
        terms: dict[tuple[Word, Word], float] = {}
        units: dict[Side, list[tuple[Word, ...]]] = {_SCALAR: [()]}
        for column, row in dyads:
            if (side := columns_of(column, instance.factors)) not in units:
                units[side] = []
                for axis in np.eye(int(side.size)):
                    instance, letter = instance.with_vector(axis, side)
                    units[side].append((letter,))
            self.instance = instance
            for a, p in _monomials(column).items():
                for b, q in _monomials(self._transposed(row)).items():
                    for unit in units[side]:
                        pair = Times(sp.S.One, a + unit), Times(sp.S.One, b + unit)
                        terms[pair] = terms.get(pair, 0) + float(p * q)
        self.instance, self.columns = instance, [*dict.fromkeys(c for pair in terms for c in pair)]
        if len(self.columns) > _MAX_COLUMNS:
            raise TooLargeError(
                f"the terms of finite rank have {len(self.columns)} columns and rows, and the "
                f"limit is {_MAX_COLUMNS}. Put the smaller ones into a deterministic matrix."
            )
        weights = np.zeros((len(self.columns),) * 2)
        for (left, right), weight in terms.items():
            weights[self.columns.index(left), self.columns.index(right)] += weight / 2
        strengths, vectors = np.linalg.eigh(weights + weights.T)
        is_kept = np.abs(strengths) > 1e-14 * np.abs(strengths).max(initial=0)
        self.signs = np.sign(strengths[is_kept])
        self._basis = vectors[:, is_kept] * np.sqrt(np.abs(strengths[is_kept]))

    def _transposed(self, word: Word, instance: Instance | None = None) -> Word:
        factors = (instance or self.instance).factors
        return words.transposed(word, lambda index: factors[index].is_symmetric)

    def _forms(self, instance: Instance, pairs: Sequence[tuple[Word, Word]]) -> Bound:
        forms = [
            Times(-sp.S.One, (self._transposed(a, instance), self._resolvent, b)) for a, b in pairs
        ]
        return instance.bound(forms, _SCALAR)

    @cached_property
    def _entries(self) -> Bound:
        return self._forms(self.instance, [*combinations_with_replacement(self.columns, 2)])

    def __call__(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A stack of H, and the error of each. That is NaN where z is not in a gap."""
        found, (i, j) = self._entries.evaluated(z[None] + 0j), np.triu_indices(len(self.columns))
        forms, errors = np.zeros((2, len(z), *[len(self.columns)] * 2), complex)
        forms[:, i, j] = forms[:, j, i] = np.nan_to_num(found.values.T)
        errors[:, i, j] = errors[:, j, i] = found.errors.T + 1e-15 * np.abs(found.values.T)
        error = (np.abs(self._basis.T) @ errors.real @ np.abs(self._basis)).sum(axis=2).max(axis=1)
        return np.diag(self.signs) + self._basis.T @ forms @ self._basis, error

    def against(self, instance: Instance, vector: Word, z: np.ndarray) -> np.ndarray:
        """A row vᵀ(W − z)⁻¹V for each z."""
        bound = self._forms(instance, [(vector, column) for column in self.columns])
        return bound.evaluated(z[None] + 0j).values.T.real @ self._basis


def _monomials(word: Word) -> Mapping[tuple[Any, ...], sp.Expr]:
    terms = words.monomials(word, keep_others=True)
    return {(word,): sp.S.One} if terms is None else terms


@dataclass(frozen=True, eq=False, repr=False)
class Outliers(Model):
    """What `outliers` returns: the eigenvalues outside the bulk, and their eigenvectors.

    `rmtsym.verify` checks each location against draws of the matrix.

    Other Parameters
    ----------------
    _instance : object
        Private state, which `outliers` fills in. Do not call this class directly.

    Examples
    --------
    >>> import numpy as np, sympy as sp, rmtsym as rmt
    >>> d = sp.Symbol("d")
    >>> A, u = rmt.WignerMatrix("A", d), sp.MatrixSymbol("u", d, 1)
    >>> vector = np.eye(100)[0]
    >>> found = rmt.outliers(A / sp.sqrt(d) + 2 * u @ u.T, {u: vector})
    >>> found.locations.round(9)
    array([2.5])
    """

    _instance: Instance

    _rules: ClassVar[Mapping[str, Rule]] = {}
    _plotted: ClassVar[tuple[str, ...]] = ("bulk",)
    _trials = 30

    def __getstate__(self) -> dict[str, Any]:
        return self._fields

    @property
    def locations(self) -> np.ndarray:
        """The outliers in all gaps of the bulk, largest first, each as often as it occurs.

        Returns
        -------
        numpy.ndarray
            It is empty if no term is strong enough.
        """
        return self._crossings.locations.copy()

    def overlaps(self, vector: ArrayLike) -> np.ndarray:
        """The squared inner product of a vector with each outlier's unit eigenvector.

        Parameters
        ----------
        vector : array_like
            It is not normalised for you, and must not depend on the random matrices.

        Returns
        -------
        numpy.ndarray
            One value for each of the `locations`. Outliers that coincide share their sum equally.

        Raises
        ------
        ValueError
            If the vector has the wrong length.

        Examples
        --------
        >>> import numpy as np, sympy as sp, rmtsym as rmt
        >>> d = sp.Symbol("d")
        >>> A, u = rmt.WignerMatrix("A", d), sp.MatrixSymbol("u", d, 1)
        >>> vector = np.eye(100)[0]
        >>> found = rmt.outliers(A / sp.sqrt(d) + 2 * u @ u.T, {u: vector})
        >>> found.overlaps(vector).round(9)
        array([0.75])
        """
        array, side = real_array(vector, "vector"), self._instance.side
        if array.size != side or side not in array.shape:
            raise InvalidValueError(
                f"vector must have {side} entries, got the shape {array.shape}."
            )
        (z, branches, distances), secular = self._crossings, self._secular
        if not z.size:
            return np.zeros(0)
        instance, letters = secular.instance, []
        sides = widths_of(instance.word, instance.factors) or (Side(sp.Integer(side)),)
        for own, part in zip(
            sides, np.split(array.ravel(), np.cumsum([int(s.size) for s in sides])), strict=False
        ):
            instance, letter = instance.with_vector(part, own)
            letters.append((letter,))
        rows = secular.against(instance, Blocks(tuple(letters), sides, (_SCALAR,)), z)
        stack, result = secular(z + 1j * _ASIDE * distances)[0], np.empty(len(z))
        for k, h in enumerate(stack):
            is_same = np.abs(z - z[k]) <= _SAME * np.abs(z[k])
            kernel = np.linalg.eigh(h.real)[1][:, branches[is_same]]
            slope, row = kernel.T @ h.imag @ kernel / (_ASIDE * distances[k]), rows[k] @ kernel
            result[k] = row @ np.linalg.solve(slope, row) / is_same.sum()
        return result

    def bulk(self) -> Law:
        """The law of all the eigenvalues that are not outliers.

        Returns
        -------
        Law
            The spectrum of the expression without its terms of finite rank.

        Examples
        --------
        >>> import numpy as np, sympy as sp, rmtsym as rmt
        >>> d = sp.Symbol("d")
        >>> A, u = rmt.WignerMatrix("A", d), sp.MatrixSymbol("u", d, 1)
        >>> vector = np.eye(100)[0]
        >>> found = rmt.outliers(A / sp.sqrt(d) + 2 * u @ u.T, {u: vector})
        >>> found.bulk().edges().round(9)
        array([[-2.,  2.]])
        """
        return self._bulk

    @cached_property
    def _bulk(self) -> Law:
        return Law._of(bulk(self._instance))

    @cached_property
    def _secular(self) -> _Secular:
        return _Secular(self._instance)

    @cached_property
    def _crossings(self) -> _Crossings:
        from scipy.optimize.elementwise import find_root  # slow to import

        if not self._secular.signs.size:
            return _Crossings(np.zeros(0), np.zeros(0, int), np.zeros(0))

        def eigenvalue(z: np.ndarray, branch: np.ndarray) -> np.ndarray:
            values = np.linalg.eigvalsh(self._real(z.ravel()))
            return values[np.arange(z.size), branch.ravel().astype(int)].reshape(z.shape)

        ends = self._searched()
        below, above = np.moveaxis(
            (np.linalg.eigvalsh(self._real(ends.ravel())) < 0).reshape(*ends.shape, -1), 1, 0
        )
        gaps, branches = np.nonzero(below & ~above)
        if not gaps.size:
            return _Crossings(np.zeros(0), branches, np.zeros(0))
        found = find_root(
            eigenvalue, tuple(ends[gaps].T), args=(branches,), tolerances={"xrtol": 1e-14}
        ).x
        order = np.argsort(-found, kind="stable")
        distances = np.abs(found[:, None] - self._edges.ravel()).min(axis=1)
        return _Crossings(found[order], branches[order], distances[order])

    def _real(self, z: np.ndarray) -> np.ndarray:
        stack, errors = self._secular(z)
        if np.isnan(errors).any():
            place = z[np.isnan(errors)][0]
            raise ConvergenceError(
                f"the resolvent of the bulk could not be solved at z = {place:.9g}."
            )
        return stack.real

    @cached_property
    def _edges(self) -> np.ndarray:
        """The intervals of the bulk in order, where an atom is one without a width."""
        intervals, atoms = self._bulk.edges(), np.array([*self._bulk.atoms()], float)
        is_alone = ~((intervals[:, :1] <= atoms) & (atoms <= intervals[:, 1:])).any(axis=0)
        both = np.vstack([intervals, np.column_stack([atoms[is_alone]] * 2)])
        return np.unique(both, axis=0)

    def _searched(self) -> np.ndarray:
        """The ends of each gap. The outer two reach to where H has the signs that it keeps."""
        edges = self._edges.ravel()
        reach = size = np.abs(edges).max() or 1.0
        while True:
            outer = np.array([edges[0] - reach, edges[-1] + reach])
            if np.abs(self._real(outer) - np.diag(self._secular.signs)).sum(axis=1).max() < 0.5:
                break
            reach *= 16
        ends = np.array([outer[0], *edges, outer[1]]).reshape(-1, 2)
        inward = np.array([1, -1]) * np.minimum(np.diff(ends), size)
        result, is_open = ends.copy(), np.ones(ends.shape, bool)
        for margin in _MARGINS:
            result[is_open] = (ends + margin * inward)[is_open]
            if is_open.any():
                stack, errors = self._secular(result[is_open])
                is_open[is_open] = ~(
                    np.abs(np.linalg.eigvalsh(stack.real)).min(axis=1) > 10 * errors
                )
        return result

    # ---- Simulation

    def _theory(self) -> dict[str, Any]:
        places = {f"outlier {k}": z for k, z in enumerate(self.locations, start=1)}
        return places or {"bulk": self._bulk}

    def simulate(self, n: int | None = None, rng: Seed = None) -> dict[str, Numbers]:
        """The eigenvalues of one draw of the expression itself.

        Parameters
        ----------
        n : int, optional
            The side of the expression, which is the only one that it can be drawn at.
        rng : int or numpy.random.Generator, optional
            The seed or the generator. By default each call draws afresh.

        Returns
        -------
        dict
            All eigenvalues as ``"bulk"``, and as ``"outlier 1"`` and so on those that have the
            predicted ranks among them.

        Examples
        --------
        >>> import numpy as np, sympy as sp, rmtsym as rmt
        >>> d = sp.Symbol("d")
        >>> A, u = rmt.WignerMatrix("A", d), sp.MatrixSymbol("u", d, 1)
        >>> vector = np.eye(100)[0]
        >>> found = rmt.outliers(A / sp.sqrt(d) + 2 * u @ u.T, {u: vector})
        >>> bool(abs(found.simulate(rng=0)["outlier 1"] - 2.5) < 0.4)
        True
        """
        return super().simulate(self._size if n is None else n, rng)

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        if n != self._size:
            raise InvalidValueError(f"n must be left out, or be the side {self._size}, got {n}.")
        values, (z, branches, _) = (
            np.linalg.eigvalsh((self._instance.written or self._instance).sample(n, rng)),
            self._crossings,
        )
        # The eigenvalues above z are those of the bulk, and as many more as H has negative ones.
        ranks = (
            np.rint(n * (1 - self._bulk.cdf(z))).astype(int)
            + branches
            - (self._secular.signs < 0).sum()
        )
        return {"bulk": values} | {
            f"outlier {k}": values[::-1][r] for k, r in enumerate(ranks, start=1)
        }

    def _allowance(self, name: str, theory: float, n: int) -> float:
        """An outlier that scatters by s is pushed about s²/δ by eigenvalues at a distance δ."""
        k, (z, _, distances) = int(name.split()[1]) - 1, self._crossings
        nearest = min([distances[k], *np.abs(np.delete(z, k) - z[k])])
        scatter = np.std([pilot[name] for pilot in self._pilots], ddof=1)
        return 2 * scatter**2 / max(nearest, scatter, 1e-300) + 3 * abs(theory) / n

    @cached_property
    def _pilots(self) -> list[dict[str, Any]]:
        return [self.simulate(rng=seed) for seed in range(_PILOTS)]

    def _work(self, n: int) -> float:
        return float(n) ** 3 if n == self._size else np.inf

    @property
    def _size(self) -> int:  # type: ignore[override]
        return self._instance.side

    def __repr__(self) -> str:
        places = np.array2string(self.locations, precision=6)
        return f"Outliers({plain(self._instance.source[0])}: {places})"

    def _repr_latex_(self) -> str:
        places = r",\ ".join(f"{z:.6g}" for z in self.locations) or r"\text{none}"
        return rf"$\text{{outliers of }} {latex(self._instance.source[0])}:\quad {places}$"
