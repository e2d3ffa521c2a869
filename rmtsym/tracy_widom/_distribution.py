"""The standard Tracy–Widom distribution. `_edges` places it at the edge of a matrix."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from rmtsym._core.arrays import generator, probabilities, real_array
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, NoClosedFormError, shown
from rmtsym._core.exact import integer, is_formula
from rmtsym._core.model import Model, Rule
from rmtsym._core.sizes import checked_shape
from rmtsym._core.statistics import chosen_statistics
from rmtsym._core.types import Argument, Numbers, Seed
from rmtsym.laws import Law
from rmtsym.tracy_widom._table import table

_STAND_IN = 1000  # the side of the matrices that simulate the limit itself
_WORK_OF_A_DRAW = 1e6  # a largest eigenvalue takes as long as a whole matrix of side 100
_SHARES = {"share in the outer half": 0.5, "share in the outer 5%": 0.05}


@dataclass(frozen=True, eq=False, repr=False)
class TracyWidom(Model):
    """The limit of a largest eigenvalue, centred and scaled (Tracy & Widom 1994, 1996).

    For β = 2 the distribution function is the Fredholm determinant of the Airy kernel K on (s, ∞),
    F₂(s) = det(I − K). All three distributions are computed from such determinants (Bornemann
    2010).

    The methods have scipy's names. The cdf is within 1e-13, and each tail keeps its relative
    accuracy until it underflows: 1e-9 on the right and 1e-7 on the left. `wishart`, `wigner` and
    `edge` give the distribution of an eigenvalue itself.

    Parameters
    ----------
    beta : {1, 2, 4}, default 1
        For real, complex or quaternion entries.

    Raises
    ------
    ValueError
        If ``beta`` is any other number.

    Notes
    -----
    For β = 4 the scaling is Tracy and Widom's own, with the mean −2.3069. Bornemann's variable is
    √2 times this one, and that of the general β ensemble is 2^(−1/6) times it.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> law = rmt.TracyWidom(beta=2)
    >>> print(f"{law.cdf(-2):.12f} {law.sf(10):.6e} {law.mean():.10f}")
    0.413224142505 2.938427e-22 -1.7710868074
    """

    beta: int = 1

    _rules: ClassVar[Mapping[str, Rule]] = {}
    _predictions = ("mean", "var")
    _plotted = _predictions
    _size = 400

    def __post_init__(self) -> None:
        number = isinstance(self.beta, numbers.Real) and not isinstance(self.beta, bool)
        if not number or self.beta not in (1, 2, 4):
            raise (InvalidValueError if number else InvalidTypeError)(
                f"beta must be 1, 2 or 4, for real, complex or quaternion entries, "
                f"got {shown(self.beta)}."
            )
        object.__setattr__(self, "beta", int(self.beta))
        super().__post_init__()

    @staticmethod
    def wishart(
        side: Argument,
        samples: Argument,
        beta: int = 1,
        *,
        smallest: bool = False,
        second_order: bool = True,
    ) -> TracyWidom:
        """The distribution of the largest eigenvalue of XᵀX/samples, for white Gaussian X.

        The entries of X have variance 1. With a = √side and b = √samples, the largest eigenvalue of
        XᵀX has the centre (a + b)² and the scale (a + b)(1/a + 1/b)^(1/3) (Johnstone 2001).

        Parameters
        ----------
        side : int, array_like or sympy.Expr
            The number of columns of X.
        samples : int, array_like or sympy.Expr
            The number of rows of X. If the columns were centred, count one fewer.
        beta : {1, 2, 4}, default 1
            For real, complex or quaternion entries.
        smallest : bool, default False
            Whether to take the least eigenvalue that is not 0. The Tracy–Widom variable is then
            log(centre/eigenvalue)·centre/scale (Ma 2012). That needs X to be far from square.
        second_order : bool, default True
            Whether to correct the centre and the scale for finite size (El Karoui 2006; Ma 2012).

        Returns
        -------
        TracyWidom
            The distribution of the eigenvalue itself.

        Raises
        ------
        ValueError
            If a size is not from 1 to 1e15, or with ``smallest`` the two differ by less than 3.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> edge = rmt.TracyWidom.wishart(500, 1500)
        >>> print(f"{edge.center():.4f} {edge.scale():.4f} {edge.sf(2.52):.4f}")
        2.4866 0.0168 0.0107
        """
        from rmtsym.tracy_widom import _edges  # which builds on this class

        kind = _edges.WishartLowerEdge if smallest else _edges.WishartEdge
        return kind(beta, side=side, samples=samples, second_order=bool(second_order))

    @staticmethod
    def wigner(side: Argument, beta: int = 1, *, second_order: bool = True) -> TracyWidom:
        """The distribution of the largest eigenvalue of a Gaussian Hermitian matrix.

        The entries off the diagonal have variance 1/side. The eigenvalue then has the centre 2 and
        the scale side^(−2/3). The smallest eigenvalue is its mirror image.

        Parameters
        ----------
        side : int, array_like or sympy.Expr
            The side of the matrix.
        beta : {1, 2, 4}, default 1
            For real, complex or quaternion entries.
        second_order : bool, default True
            Whether to correct the centre and the scale for finite size (Johnstone & Ma 2012).

        Returns
        -------
        TracyWidom
            The distribution of the eigenvalue itself.

        Raises
        ------
        ValueError
            If ``side`` is not from 1 to 1e15.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> rmt.TracyWidom.wigner(sp.Symbol("n", positive=True), beta=2).scale()
        n**(-2/3)
        """
        from rmtsym.tracy_widom import _edges  # which builds on this class

        return _edges.WignerEdge(beta, side=side, second_order=bool(second_order))

    @staticmethod
    def edge(law: Law, side: Argument, beta: int = 1, index: int = -1) -> TracyWidom:
        """The distribution of the eigenvalue nearest to a square-root edge of any law.

        If the density is (A/π)·√t at a small distance t from the edge, the scale is (side·A)^(−2/3)
        (El Karoui 2007; Lee & Schnelli 2016). The centre is the edge itself, with no correction for
        finite size. At a lower edge the standard variable grows as the eigenvalue falls.

        Parameters
        ----------
        law : Law
            The spectrum of a matrix whose eigenvalues repel each other, as they do with any noise
            in it.
        side : int, array_like or sympy.Expr
            The side of that matrix.
        beta : {1, 2, 4}, default 1
            For real, complex or quaternion entries.
        index : int, default -1
            The place of the edge in ``law.edges().ravel()``. The default is the top edge.

        Returns
        -------
        TracyWidom
            The distribution of the eigenvalue itself.

        Raises
        ------
        ValueError
            At a hard edge, a jump, a cusp or an atom.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> edge = rmt.TracyWidom.edge(rmt.Semicircle(), 1000)
        >>> print(f"{edge.center():.6f} {edge.scale():.6f}")
        2.000000 0.010000
        """
        from rmtsym.tracy_widom import _edges  # which builds on this class

        return _edges.LawEdge(beta, law=law, side=side, index=index)

    def center(self) -> Numbers | sp.Expr:
        """The eigenvalue at which the standard Tracy–Widom variable is 0.

        Returns
        -------
        float, ndarray or sympy.Expr
            One value for each size, or a formula if a size is a symbol.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> print(rmt.TracyWidom.wishart(100, 400, second_order=False).center())
        2.25
        """
        return self._placement()[0]

    def scale(self) -> Numbers | sp.Expr:
        """How far the eigenvalue moves for one unit of the standard Tracy–Widom variable.

        Returns
        -------
        float, ndarray or sympy.Expr
            One value for each size, or a formula if a size is a symbol.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.TracyWidom.wigner([1000, 8000], beta=2).scale().round(6)
        array([0.01  , 0.0025])
        """
        return self._placement()[1]

    def pdf(self, x: ArrayLike) -> Numbers:
        """The probability density.

        Parameters
        ----------
        x : array_like
            The points, which broadcast with the sizes.

        Returns
        -------
        float or ndarray
            The density at each point.

        Raises
        ------
        ValueError
            If a point is complex or NaN, or a size is a symbol.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.TracyWidom(2).pdf([-2, 0]).round(6)
        array([0.441382, 0.066975])
        """
        return self._evaluate("pdf", x, "x", self._pdf)

    def logpdf(self, x: ArrayLike) -> Numbers:
        """The logarithm of the density, which stays finite where `pdf` underflows.

        Parameters
        ----------
        x : array_like
            The points, which broadcast with the sizes.

        Returns
        -------
        float or ndarray
            The log-density at each point.

        Raises
        ------
        ValueError
            If a point is complex or NaN, or a size is a symbol.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.TracyWidom(2).logpdf([-2, 200]).round(3).tolist()
        [-0.818, -3779.759]
        """
        return self._evaluate("logpdf", x, "x", self._logpdf)

    def cdf(self, x: ArrayLike) -> Numbers:
        """The distribution function: the probability of a value at or below x.

        Parameters
        ----------
        x : array_like
            The points, which broadcast with the sizes.

        Returns
        -------
        float or ndarray
            The probability at each point.

        Raises
        ------
        ValueError
            If a point is complex or NaN, or a size is a symbol.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.TracyWidom(1).cdf([-2, 0]).round(6)
        array([0.27432 , 0.831908])
        """
        return self._evaluate("cdf", x, "x", lambda x: self._lookup("cdf")(self._standard(x)))

    def sf(self, x: ArrayLike) -> Numbers:
        """The probability of a value above x, which is the p-value of a largest eigenvalue.

        It is ``1 - cdf(x)``, and keeps its relative accuracy far into the tail.

        Parameters
        ----------
        x : array_like
            The points, which broadcast with the sizes.

        Returns
        -------
        float or ndarray
            The probability at each point.

        Raises
        ------
        ValueError
            If a point is complex or NaN, or a size is a symbol.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> print(f"{rmt.TracyWidom.wishart(500, 1500).sf(2.52):.4f}")
        0.0107
        """
        return self._evaluate("sf", x, "x", lambda x: self._lookup("sf")(self._standard(x)))

    def ppf(self, p: ArrayLike) -> Numbers:
        """The quantile function, which is the inverse of `cdf`.

        Parameters
        ----------
        p : array_like
            Probabilities from 0 to 1, which broadcast with the sizes.

        Returns
        -------
        float or ndarray
            The quantiles.

        Raises
        ------
        ValueError
            If a probability is outside [0, 1], or a size is a symbol.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.TracyWidom(1).ppf([0.05, 0.95]).round(4)
        array([-3.1804,  0.9793])
        """
        return self._evaluate("ppf", p, "p", lambda p: self._placed(self._lookup("ppf")(p)))

    def isf(self, p: ArrayLike) -> Numbers:
        """The inverse of `sf`, which is the threshold of a test at the level p.

        Parameters
        ----------
        p : array_like
            Probabilities from 0 to 1, which broadcast with the sizes.

        Returns
        -------
        float or ndarray
            The values that are exceeded with these probabilities.

        Raises
        ------
        ValueError
            If a probability is outside [0, 1], or a size is a symbol.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> print(f"{rmt.TracyWidom(1).isf(0.05):.4f}")
        0.9793
        """
        return self._evaluate("isf", p, "p", lambda p: self._placed(self._lookup("isf")(p)))

    def median(self) -> Numbers:
        """The median, at which `cdf` is ½.

        Returns
        -------
        float or ndarray
            One median for each size.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> print(f"{rmt.TracyWidom(1).median():.4f}")
        -1.2686
        """
        self._require_numbers("median")
        return self.ppf(0.5)

    def interval(self, confidence: ArrayLike) -> tuple[Numbers, Numbers]:
        """The interval with a given probability, and equal probabilities on its two sides.

        Parameters
        ----------
        confidence : array_like
            Probabilities from 0 to 1, which broadcast with the sizes.

        Returns
        -------
        low : float or ndarray
            The lower end of the interval.
        high : float or ndarray
            The upper end.

        Raises
        ------
        ValueError
            If a probability is outside [0, 1], or a size is a symbol.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> np.round(rmt.TracyWidom(1).interval(0.9), 4)
        array([-3.1804,  0.9793])
        """
        self._require_numbers("interval")
        tail = (1 - probabilities(confidence, "confidence")) / 2
        return self.ppf(tail), self.isf(tail)

    def mean(self) -> Numbers | sp.Expr:
        """The mean of the distribution.

        Returns
        -------
        float, ndarray or sympy.Expr
            One value for each size, or a formula if a size is a symbol.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> print(f"{rmt.TracyWidom(1).mean():.6f}")
        -1.206534
        """
        return self.center() + self.scale() * table(self.beta).mean

    def var(self) -> Numbers | sp.Expr:
        """The variance of the distribution.

        Returns
        -------
        float, ndarray or sympy.Expr
            One value for each size, or a formula if a size is a symbol.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> print(f"{rmt.TracyWidom(1).var():.6f}")
        1.607781
        """
        return self.scale() ** 2 * table(self.beta).variance

    def std(self) -> Numbers | sp.Expr:
        """The standard deviation.

        Returns
        -------
        float, ndarray or sympy.Expr
            The root of `var`.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> print(f"{rmt.TracyWidom(1).std():.4f}")
        1.2680
        """
        return self.var() ** 0.5

    def stats(self, moments: str = "mv") -> Numbers | tuple[Numbers, ...]:
        """Some of the mean, the variance, the skewness and the excess kurtosis.

        Parameters
        ----------
        moments : str
            Letters among "m", "v", "s" and "k", which choose from these four.

        Returns
        -------
        tuple, float or ndarray
            Those chosen, always in the order above, as in scipy. One alone is not in a tuple.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> np.round(rmt.TracyWidom(2).stats("mvsk"), 4)
        array([-1.7711,  0.8132,  0.2241,  0.0934])
        """
        self._require_numbers("stats")
        shape = [lambda: self._standardised_moment(3), lambda: self._standardised_moment(4) - 3]
        return chosen_statistics(moments, [self.mean, self.var, *shape])

    def _standardised_moment(self, order: int) -> Any:
        weights = table(self.beta).weights
        values = self._displacements()
        values = values - (values @ weights)[..., None]
        moment = values**order @ weights / (values**2 @ weights) ** (order / 2)
        return np.full(self.shape, moment)[()]

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: Seed = None) -> Numbers:
        """Draw independent values, by inverting the distribution function.

        Parameters
        ----------
        size : int or tuple of int, optional
            The shape of the result. The default is one value for each size of matrix.
        rng : int or numpy.random.Generator, optional
            The seed or the generator. By default each call draws afresh.

        Returns
        -------
        float or ndarray
            The draws.

        Raises
        ------
        ValueError
            If a size of the matrix is a symbol.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.TracyWidom(2).rvs(3, rng=0).round(3)
        array([-2.115, -1.241, -0.136])
        """
        sizes = self.shape if size is None else size if isinstance(size, tuple) else (size,)
        shape = checked_shape(tuple(integer(k, "size", least=0) for k in sizes), "size")
        self._require_numbers("rvs")
        return self.isf(np.maximum(generator(rng).random(shape), 2.0**-54))

    def _evaluate(self, method: str, value: Any, name: str, f: Callable[..., np.ndarray]) -> Any:
        if is_formula(value):
            raise NoClosedFormError(f"{method} has no formula in {value}. Pass numbers for {name}.")
        self._require_numbers(method)
        array = probabilities(value, name) if name == "p" else real_array(value, name, finite=False)
        array = self._broadcast(array, name)
        with np.errstate(divide="ignore", over="ignore", under="ignore"):
            return f(array)[()]

    # ---- From an eigenvalue to the standard variable, and back

    def _placement(self) -> tuple[Any, Any]:
        if self.free_symbols:
            return self._centring(sp.S.One, *(getattr(self, name) for name in self._rules))
        return self._centring(1.0, *self._doubles("center", *self._rules))

    def _centring(self, one: Any, *sizes: Any) -> tuple[Any, Any]:
        return 0.0, 1.0

    def _standard(self, x: np.ndarray) -> np.ndarray:
        center, scale = self._placement()
        return (x - center) / scale

    def _placed(self, s: np.ndarray) -> np.ndarray:
        center, scale = self._placement()
        return center + scale * s

    def _lookup(self, method: str) -> Callable[[np.ndarray], np.ndarray]:
        return getattr(table(self.beta), method)

    def _pdf(self, x: np.ndarray) -> np.ndarray:
        return table(self.beta).pdf(self._standard(x)) / self.scale()

    def _logpdf(self, x: np.ndarray) -> np.ndarray:
        return table(self.beta).logpdf(self._standard(x)) - np.log(self.scale())

    def _displacements(self) -> np.ndarray:
        """The eigenvalue less the centre, in any unit, at the table's nodes along the last axis."""
        return table(self.beta).nodes

    # ---- Simulation, in which n is the number of matrices

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        values = self._draw(integer(n, "n, the number of matrices,", least=2), rng)
        p_values = table(self.beta).sf(self._standard(values))
        shares = {name: np.mean(p_values < p) for name, p in _SHARES.items()}
        return {"mean": values.mean(), "var": values.var(ddof=1), **shares, "eigenvalues": values}

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        edge = self.wigner(_STAND_IN, self.beta)
        return edge._standard(edge._draw(count, rng))

    def _theory(self) -> dict[str, Any]:
        return super()._theory() | _SHARES

    def _allowance(self, name: str, theory: float, n: int) -> float:
        """What second order leaves goes like scale/centre, and at best like side^(−2/3).

        The constants are measured, on sides from 2 to 50.
        """
        edge = self if self._rules else self.wigner(_STAND_IN, self.beta)
        order = max(edge.scale() / edge.center(), min(edge._whole_sizes()) ** (-2 / 3) / 3)
        unit = {"mean": self.std(), "var": 2 * self.var()}.get(name, theory)
        return 0.7 * self.beta**0.75 * order * unit

    def _work(self, n: int) -> float:
        return n * _WORK_OF_A_DRAW

    def _whole_sizes(self) -> list[int]:
        sizes = {name: getattr(self, name) for name in self._rules}
        if not all(size.is_integer for size in sizes.values()):
            raise InvalidValueError(f"sizes must be whole numbers to draw a matrix, got {sizes}.")
        return [int(size) for size in sizes.values()]
