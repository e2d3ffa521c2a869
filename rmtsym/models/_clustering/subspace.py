"""Spectral clustering of directions, with a kernel that is flat at the typical distance."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from rmtsym import spikes
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import exact, positive
from rmtsym._core.model import Parameter, Rule
from rmtsym.laws import Law, Semicircle
from rmtsym.models._clustering import kernels
from rmtsym.models._clustering.base import Clustering
from rmtsym.models._clustering.classes import Classes, for_directions
from rmtsym.models._clustering.outliers import ROUNDOFF, Outlier


@dataclass(frozen=True, eq=False, repr=False)
class SubspaceClustering(Clustering):
    r"""Spectral clustering of directions, with a kernel that is flat at the typical distance.

    Each sample is scaled to length 1, so squared distances are near 2. In dimension p, a kernel
    with f′(2) = 0 tells classes apart when the difference Δ of their covariances has tr Δ² of order
    only √p. A kernel with a slope needs order p.

    Parameters
    ----------
    kernel : sympy.Expr or sympy.Lambda
        f, as an expression in one symbol, or a Lambda that may have parameters. It needs f(2) > 0,
        f′(2) = 0 and f″(2) ≠ 0.
    mixture : GaussianMixture
        The classes. Only their second moments E xxᵀ matter, scaled to the trace p.
    ratio : float, array_like or sympy.Expr
        The dimension over the number of all samples.
    observations : int, array_like or sympy.Expr, default 1
        How many independent samples of its class each source gives. `error` is that of the
        eigenvector's mean over a source.

    Raises
    ------
    TypeError
        If ``kernel`` is not a sympy expression, or ``mixture`` is not a `GaussianMixture`.
    ValueError
        If the kernel is not as above, ``observations`` is not whole, the classes are too far apart
        for the expansion, or the variance is spread over fewer than 10 dimensions.

    Notes
    -----
    With K = f(‖xᵢ − xⱼ‖²), L as in `LaplacianClustering`, and P the centring matrix, the matrix is
    (Couillet and Kammoun 2016)

    .. math::

        \sqrt{p} \, \frac{f(2)}{2 f''(2)} \Big( L - \Big( \frac{f(0)}{f(2)} - 1 \Big) P \Big).

    Its bulk is a semicircle of variance 2(tr C°²/p)²/ratio, where C° pools the scaled covariances.

    Examples
    --------
    >>> import numpy as np
    >>> import sympy as sp
    >>> import rmtsym as rmt
    >>> from rmtsym.models import SubspaceClustering
    >>> contrast = np.resize([1, -1], 100) * 0.2**0.5
    >>> mixture = rmt.GaussianMixture(np.zeros((2, 100)), [1 + contrast, 1 - contrast])
    >>> kernel = sp.exp(-((sp.Symbol("u") - 2) ** 2))
    >>> SubspaceClustering(kernel, mixture, ratio=0.5, observations=[1, 2]).error().round(4)
    array([0.0416, 0.0072])
    """

    observations: Parameter = 1

    _largest_entry = np.inf  # only directions matter
    _rules: ClassVar[Mapping[str, Rule]] = {"ratio": positive, "observations": positive}

    def __post_init__(self) -> None:
        super().__post_init__()
        count = self.observations
        if (count % 1).any() if isinstance(count, np.ndarray) else count.is_integer is False:
            raise InvalidValueError(f"observations must be whole numbers, got {count}.")
        self._rescaling, self._classes  # noqa: B018 (each checks its hypotheses)

    def equivalent(self, X: ArrayLike) -> np.ndarray:
        """The expansion of `matrix`, which is within order 1/√p of it in norm for any kernel.

        Parameters
        ----------
        X : array_like, shape (samples, p)
            The data, with at least two rows, in the mixture's dimension p.

        Returns
        -------
        ndarray, shape (samples, samples)
            √p·PSP, where P centres, and S has the squared cosines between the rows of X off its
            diagonal and zeros on it.

        Raises
        ------
        ValueError
            If X has the wrong shape or a row of zeros, or the kernel has symbols.
        TooLargeError
            If X has more than 20 000 rows.

        Examples
        --------
        >>> import numpy as np
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import SubspaceClustering
        >>> contrast = np.resize([1, -1], 100) * 0.2**0.5
        >>> mixture = rmt.GaussianMixture(np.zeros((2, 100)), [1 + contrast, 1 - contrast])
        >>> kernel = sp.exp(-((sp.Symbol("u") - 2) ** 2))
        >>> model = SubspaceClustering(kernel, mixture, ratio=0.5)
        >>> X, labels = mixture.sample(200, rng=0)
        >>> top = np.linalg.eigvalsh(model.equivalent(X))[-1]
        >>> print(f"{top:.1f} {model.outliers()[0].location:.1f}")
        5.2 5.0
        """
        directions = _directions(self._checked_data(X))
        squares = (directions @ directions.T) ** 2 - np.eye(len(directions))
        return self._size**0.5 * kernels.centred(squares)

    @cached_property
    def _rescaling(self) -> list[Any]:
        f, f1, f2 = kernels.derivatives(self.kernel, sp.Integer(2))
        if f.is_positive is False or f1.is_zero is False or f2.is_zero:
            raise InvalidValueError(
                f"kernel must have f(2) > 0, f′(2) = 0 and f″(2) ≠ 0, got {sp.N(f, 3)}, "
                f"{sp.N(f1, 3)} and {sp.N(f2, 3)}. Pass one such as exp(-(u - 2)**2), or use "
                f"LaplacianClustering."
            )
        f0 = kernels.on_diagonal(self.kernel)
        return kernels.numbers_or_formulas(f / (2 * f2), f0 / f - 1)

    @property
    def _classes(self) -> Classes:
        return for_directions(self.mixture)

    @property
    def _repeats(self) -> sp.Expr:
        return self.observations

    def _matrix(self, X: np.ndarray) -> np.ndarray:
        (scale, shift), (n, p) = self._rescaling, X.shape
        L = kernels.laplacian(self.kernel, _directions(X))
        return p**0.5 * scale * (L - shift * (np.eye(n) - 1 / n))

    @property
    def _variance(self) -> sp.Expr:
        return 2 * exact(self._classes.second_moment, "tr C²/p") ** 2 / self.ratio

    def _bulk(self) -> Law:
        return Semicircle(self._variance)

    def _isolated(self) -> list[Outlier]:
        """An eigenvalue ν of √(cₐc_b)·tr (Cₐ − C°)(C_b − C°)/√p is a spike of strength ν/ratio."""
        shares, found = self.mixture.shares, []
        signal = self._classes.contrasts * np.sqrt(self._size * np.outer(shares, shares))
        values, vectors = np.linalg.eigh(signal)
        deviation = sp.sqrt(self._variance)
        scales = kernels.numbers_or_formulas(deviation, 1 / (self.ratio * deviation))
        for rank, (value, vector) in enumerate(zip(values[::-1], vectors.T[::-1], strict=True)):
            if value <= ROUNDOFF * max(values[-1], 1):
                break
            spike = spikes.additive(Semicircle(), float(value) * scales[1])
            location, alignment = scales[0] * spike.location(), spike.overlap()
            if spike.free_symbols:
                whole = Outlier._of(0, shares, vector, shares, 0, rank)
                means = tuple(exact(mean, "mean") * sp.sqrt(alignment) for mean in whole.means)
                spreads = (sp.sqrt(1 - alignment),) * len(shares)
                found.append(Outlier(location, alignment, means, spreads, 0, rank))
            elif alignment > ROUNDOFF:
                cosines, masses = alignment**0.5 * vector, shares * (1 - alignment)
                found.append(Outlier._of(location, shares, cosines, masses, 0, rank))
        return found

    def _allowance(self, name: str, theory: float, n: int) -> float:
        """The mean of K exceeds f(2) by 2f″·tr C°²/p², which shifts every eigenvalue."""
        shift = abs(1 + self._rescaling[1]) * self._classes.second_moment / n**0.5
        is_eigenvalue = name.startswith(("location", "bulk mean"))
        return super()._allowance(name, theory, n) + (shift if is_eigenvalue else 0)

    @property
    def _roughness(self) -> float:
        """The diagonal of K adds shift/n to each degree, which moves all by √p·scale·shift²/n."""
        scale, shift = self._rescaling
        return 1 + abs(scale) * shift**2 * float(self.ratio / sp.sqrt(self._variance))

    @property
    def _best(self) -> Outlier:
        return self._found[0]


def _directions(X: np.ndarray) -> np.ndarray:
    largest = np.abs(X).max(axis=1, keepdims=True)
    if not largest.all():
        raise InvalidValueError(
            f"X must have rows with a direction, got zeros in row {largest.argmin()}. Drop it."
        )
    return X / largest / np.linalg.norm(X / largest, axis=1, keepdims=True)
