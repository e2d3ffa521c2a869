"""A law that also knows the eigenvectors of its model."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from rmtsym._core.arrays import complex_array, real_array
from rmtsym._core.errors import ConvergenceError, InvalidValueError, TooLargeError
from rmtsym._core.exact import substitution
from rmtsym._core.types import Function, Numbers, Scalar, Seed, Substitution
from rmtsym._nodes.covariance_arrays import doubles, replaced
from rmtsym._nodes.grouped import Grouped
from rmtsym._nodes.node import Node
from rmtsym._numerics.density.quadrature import integrate
from rmtsym._numerics.newton.certify import blocks
from rmtsym.covariance._equivalents import Equivalent, OfGroups, OfOneMatrix
from rmtsym.laws import Law, _evaluate

_MAX_ENTRIES = 2 * 10**8
_MASS_TOLERANCE = 1e-8


class CovarianceLaw(Law):
    """The spectrum of W = YᵀY/samples, as the functions of `rmtsym.covariance` return it.

    Beside all that a `Law` does, it predicts the entries of functions of W. They refer to the
    columns of Y as the model's arguments gave them, and so does ``matrix(columns)``.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.covariance.sample_covariance([1, 3], 0.5).mean()
    2
    """

    # The eigenvalues and eigenvectors of a model that has one matrix, if it was given.
    _values: np.ndarray | None = None
    _vectors: np.ndarray | None = None

    @classmethod
    def _framed(cls, node: Node, values: np.ndarray | None, vectors: np.ndarray | None) -> Self:
        law = cls._of(node)
        vars(law).update(_values=values, _vectors=vectors)
        return law

    def __getstate__(self) -> dict[str, Any]:
        return {"_node": self._node, "_values": self._values, "_vectors": self._vectors}

    def subs(self, values: Substitution | sp.Symbol, new: Scalar | None = None) -> Self:
        given = substitution(values, self.free_symbols, new)
        own = None if self._values is None else replaced(self._values, given)
        return self._framed(self._node.rebuilt(given), own, self._vectors)

    def copy(self) -> Self:
        return self._framed(super().copy()._node, self._values, self._vectors)

    subs.__doc__, copy.__doc__ = Law.subs.__doc__, Law.copy.__doc__

    def matrix(self, n: int, rng: Seed = None, *, entries: str = "gaussian") -> np.ndarray:
        """Draw one matrix of the model. If n is the number of columns, it is W itself.

        Parameters
        ----------
        n : int
            The side of the matrix, from 1 to 20000.
        rng : int or numpy.random.Generator, optional
            The seed or the generator. By default each call draws afresh.
        entries : {"gaussian", "rademacher", "uniform"}, default "gaussian"
            The distribution of the independent entries, which has mean 0 and variance 1 before they
            are scaled.

        Returns
        -------
        ndarray
            The matrix, of shape (n, n).

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.covariance.sample_covariance([4, 1], 1e-4).matrix(2, rng=0).diagonal().round()
        array([4., 1.])
        """
        matrix = super().matrix(n, rng, entries=entries)
        if self._values is None or len(self._values) != n:
            return matrix
        if self._vectors is None:  # the node draws its columns in increasing order of variance
            rank = np.argsort(np.argsort(doubles(self._values)))
            return matrix[np.ix_(rank, rank)]
        matrix = self._vectors @ matrix @ self._vectors.T
        return (matrix + matrix.T) / 2

    @cached_property
    def _equivalent(self) -> Equivalent:
        node, values = self._node, self._values
        if values is None and isinstance(node, Grouped):
            if not node.masses:
                return OfGroups(node)
            values = np.zeros(node.side)
        if values is None:
            raise InvalidValueError(
                f"{self} was built from a law, which has no eigenvectors. Pass the matrix itself, "
                f"or the list of its diagonal entries."
            )
        return OfOneMatrix(node, doubles(values) * (node.constant != 0), self._vectors)

    def resolvent(self, z: ArrayLike) -> np.ndarray:
        """The deterministic equivalent Q of the resolvent (W − z)⁻¹.

        For vectors a and b that do not depend on the data, aᵀ(W − z)⁻¹b is near ``a @ Q @ b``,
        within about ‖a‖·‖b‖/√columns. The mean of the diagonal is `stieltjes`.

        Parameters
        ----------
        z : array_like
            Complex points. A real point means the limit from above.

        Returns
        -------
        ndarray
            Complex, with the shape ``(*z.shape, columns, columns)``.

        Raises
        ------
        ValueError
            If the law has symbols or was built from a law alone, or a point is an atom.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.covariance.sample_covariance([1, 4], 0.5).resolvent(-1).real.round(4)
        array([[0.5844, 0.    ],
               [0.    , 0.2601]])
        """
        node, points = self._numeric("resolvent"), complex_array(z, "z")
        model, flat = self._equivalent, points.ravel()
        if flat.size * model.side**2 > _MAX_ENTRIES:
            raise TooLargeError(
                f"{flat.size} resolvents of side {model.side} have more than the limit of "
                f"{_MAX_ENTRIES:.0e} entries. Pass fewer z at a time, or use bilinear_form."
            )
        if node.masses or (flat == 0).any():
            self.stieltjes(flat)  # which refuses an atom
        result = np.empty((flat.size, model.side, model.side), complex)
        for block in blocks(np.arange(flat.size)):
            for k, solution in zip(block, model.solve(flat[block]), strict=True):
                q = model.resolvent(flat[k], solution)
                q = np.diag(q) if q.ndim == 1 else q
                result[k] = q if model.basis is None else model.basis @ q @ model.basis.T
        return result.reshape(*points.shape, model.side, model.side)

    def bilinear_form(self, f: Function, a: ArrayLike, b: ArrayLike | None = None) -> Numbers:
        """The prediction of aᵀf(W)b, for vectors that do not depend on the data.

        It is ∫ f(x)·Im aᵀQ(x)b/π dx, plus f(0) times what is left of aᵀb for the atom at 0.

        Parameters
        ----------
        f : callable or sympy.Expr
            As in `expect`, it may have kinks and jumps: an indicator gives the overlap with part of
            the spectrum.
        a : array_like
            A vector with one entry for each column.
        b : array_like, optional
            Another such vector. The default is ``a``.

        Returns
        -------
        float
            The prediction.

        Raises
        ------
        ValueError
            If the law has symbols or was built from a law alone, or a vector has the wrong length.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> law = rmt.covariance.sample_covariance([1, 4], 0.5)
        >>> round(float(law.bilinear_form(lambda x: x**2, [0, 1])), 9)
        21.0
        """
        node, function = self._numeric("bilinear_form"), _evaluate.function(f)
        model = self._equivalent
        a, b = self._vector(a, "a"), self._vector(a if b is None else b, "b")
        if node.masses and isinstance(model, OfOneMatrix):  # there is no noise
            return function(model.values) @ (a * b)
        x, solutions = self._along_the_support
        resolvents = map(model.resolvent, x.ravel(), solutions)
        forms = [(a * q if q.ndim == 1 else a @ q) @ b for q in resolvents]
        table = node.table.with_density(np.imag(forms).reshape(x.shape) / np.pi)
        rest = a @ b - integrate(table, np.ones_like)
        if node.atoms:
            return integrate(table, function) + rest * function(np.zeros(1))[0]
        if abs(rest) > _MASS_TOLERANCE * np.linalg.norm(a) * np.linalg.norm(b):
            raise ConvergenceError(f"the weights of the eigenvalues miss aᵀb by {rest:.1e}.")
        return integrate(table, function)

    @cached_property
    def _along_the_support(self) -> tuple[np.ndarray, np.ndarray]:
        """Q is singular only where m is, so the nodes that resolve the density resolve it too."""
        table = self._node.table
        x = table.position(*table.nodes())
        return x, self._equivalent.solve(x.ravel() + 0j)

    def _vector(self, value: Any, name: str) -> np.ndarray:
        vector, model = real_array(value, name), self._equivalent
        if vector.size != model.side or vector.size not in vector.shape:
            raise InvalidValueError(
                f"{name} must be a vector with one entry for each of the {model.side} columns, "
                f"got the shape {vector.shape}."
            )
        return vector.ravel() if model.basis is None else vector.ravel() @ model.basis
