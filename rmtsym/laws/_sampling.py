"""Random draws from a law."""

from __future__ import annotations

import numpy as np

from rmtsym._core.arrays import generator
from rmtsym._core.exact import integer
from rmtsym._core.sampling import checked_entries, checked_side
from rmtsym._core.sizes import checked_shape
from rmtsym._core.types import Numbers, Seed
from rmtsym.laws._base import LawBase


class Sampling(LawBase):
    """The part of `Law` that draws matrices, eigenvalues and independent values."""

    def matrix(self, n: int, rng: Seed = None, *, entries: str = "gaussian") -> np.ndarray:
        """Draw one symmetric matrix of the model whose limiting spectrum this law is.

        Parameters
        ----------
        n : int
            The side of the matrix, from 1 to 20000.
        rng : int or numpy.random.Generator, optional
            The seed or the generator. By default each call draws afresh.
        entries : {"gaussian", "rademacher", "uniform"}, default "gaussian"
            The distribution of the entries of the Wigner and Wishart parts.

        Returns
        -------
        ndarray
            The matrix, of shape (n, n). It is Hermitian if the model has complex entries.

        Raises
        ------
        ValueError
            If ``n`` is out of range, or the law has symbols or has no matrix, as one that was given
            by an equation has none.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> A = rmt.Semicircle().matrix(200, rng=0)
        >>> A.shape, round(float(np.trace(A @ A)) / 200, 1)
        ((200, 200), 1.0)
        """
        arguments = checked_side(n), generator(rng), checked_entries(entries)
        self._require_numbers("matrix")
        matrix = self._node.matrix(*arguments)
        return (matrix + matrix.conj().T) / 2

    def eigenvalues(self, n: int, rng: Seed = None, *, entries: str = "gaussian") -> np.ndarray:
        """Draw the eigenvalues of one matrix of the model.

        A tridiagonal model is used where it is exact, so a seed need not give the eigenvalues of
        `matrix` for that seed.

        Parameters
        ----------
        n : int
            The side of the matrix, from 1 to 20000.
        rng : int or numpy.random.Generator, optional
            The seed or the generator. By default each call draws afresh.
        entries : {"gaussian", "rademacher", "uniform"}, default "gaussian"
            The distribution of the entries of the Wigner and Wishart parts.

        Returns
        -------
        ndarray
            The n eigenvalues, in increasing order.

        Raises
        ------
        ValueError
            For any reason that `matrix` has.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.Semicircle().eigenvalues(1000, rng=0)[[0, -1]].round(1)
        array([-2.,  2.])
        """
        arguments = checked_side(n), generator(rng), checked_entries(entries)
        self._require_numbers("eigenvalues")
        return np.sort(self._node.eigenvalues(*arguments))

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: Seed = None) -> Numbers:
        """Draw independent values from the law, by inverting its distribution function.

        They lack the rigidity of one matrix's eigenvalues, which `eigenvalues` draws.

        Parameters
        ----------
        size : int or tuple of int, optional
            The shape of the result. The default is one value.
        rng : int or numpy.random.Generator, optional
            The seed or the generator. By default each call draws afresh.

        Returns
        -------
        float or ndarray
            The draws.

        Raises
        ------
        ValueError
            If the law still has symbols.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.Semicircle().rvs(3, rng=0).round(3)
        array([ 0.434, -0.741, -1.66 ])
        """
        sizes = () if size is None else size if isinstance(size, tuple) else (size,)
        shape = checked_shape(tuple(integer(k, "size", least=0) for k in sizes), "size")
        return self._numeric("rvs").table.ppf(np.asarray(generator(rng).random(shape)))[()]
