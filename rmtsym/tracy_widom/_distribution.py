"""The Tracy–Widom distribution, standard or placed at the edge of a matrix."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from rmtsym._core.arrays import generator, probabilities, real_array
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, NoClosedFormError, shown
from rmtsym._core.exact import exact, integer, is_formula
from rmtsym._core.model import Model, Parameter, Rule
from rmtsym._core.sizes import checked_shape
from rmtsym._core.statistics import chosen_statistics
from rmtsym.laws import Law
from rmtsym.tracy_widom import _centring, _extremes
from rmtsym.tracy_widom._square_root import square_root_edge
from rmtsym.tracy_widom._table import table

_STAND_IN = 1000  # the side of the matrices that simulate the limit itself
_WORK_OF_A_DRAW = 1e6  # a largest eigenvalue takes as long as a whole matrix of side 100
_MIRRORED = {"cdf": "sf", "sf": "cdf", "ppf": "isf", "isf": "ppf"}
_SHARES = {"share in the outer half": 0.5, "share in the outer 5%": 0.05}


@dataclass(frozen=True, eq=False, repr=False)
class TracyWidom(Model):
    """The limit of a largest eigenvalue, centred and scaled (Tracy & Widom 1994, 1996).

    ``beta`` is 1, 2 or 4, for real, complex or quaternion entries. For β = 4 the scaling is Tracy
    and Widom's own, with the mean −2.3069. Bornemann's variable is √2 times this one, and that of
    the general β ensemble is 2^(−1/6) times it.

    The methods have scipy's names. The cdf is within 1e-13, and each tail keeps its relative
    accuracy until it underflows: 1e-9 on the right and 1e-7 on the left. `wishart` and `wigner`
    give the distribution of an eigenvalue itself.

    >>> law = TracyWidom(beta=2)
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
        side: Any, samples: Any, beta: int = 1, *, smallest: bool = False, second_order: bool = True
    ) -> TracyWidom:
        """The largest eigenvalue of XᵀX/samples, for Gaussian X with E|entry|² = 1.

        With a = √side and b = √samples, that of XᵀX has the centre (a + b)² and the scale
        (a + b)(1/a + 1/b)^(1/3) (Johnstone 2001). ``second_order`` corrects both for finite size
        (El Karoui 2006; Ma 2012). If the columns were centred, count one sample fewer.

        With ``smallest`` it is the least eigenvalue that is not 0, and the Tracy–Widom variable is
        log(centre/eigenvalue)·centre/scale (Ma 2012). That needs X to be far from square.

        >>> edge = TracyWidom.wishart(500, 1500)
        >>> print(f"{edge.center():.4f} {edge.scale():.4f} {edge.sf(2.52):.4f}")
        2.4866 0.0168 0.0107
        """
        kind = WishartLowerEdge if smallest else WishartEdge
        return kind(beta, side=side, samples=samples, second_order=bool(second_order))

    @staticmethod
    def wigner(side: Any, beta: int = 1, *, second_order: bool = True) -> TracyWidom:
        """The largest eigenvalue of a Gaussian Hermitian matrix with E|entry|² = 1/side.

        It has the centre 2 and the scale side^(−2/3). ``second_order`` corrects both for finite
        size (Johnstone & Ma 2012). The smallest eigenvalue is its mirror image.

        >>> TracyWidom.wigner(sp.Symbol("n", positive=True), beta=2).scale()
        n**(-2/3)
        """
        return WignerEdge(beta, side=side, second_order=bool(second_order))

    @staticmethod
    def edge(law: Law, side: Any, beta: int = 1, index: int = -1) -> TracyWidom:
        """The eigenvalue nearest to an edge of any law whose density vanishes like a square root.

        With a density (A/π)·√|x − edge|, the scale is (side·A)^(−2/3) (El Karoui 2007; Lee &
        Schnelli 2016). The centre is the edge itself, with no correction for finite size. At a
        lower edge the standard variable grows as the eigenvalue falls.

        Parameters
        ----------
        law : Law
            That of a matrix whose eigenvalues repel each other, as they do with any noise in it.
        side : int, array_like or sympy.Expr
            The side of that matrix.
        beta : {1, 2, 4}
        index : int
            The place of the edge in ``law.edges().ravel()``.

        Returns
        -------
        TracyWidom

        Raises
        ------
        ValueError
            At a hard edge, a jump, a cusp or an atom.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> edge = TracyWidom.edge(rmt.Semicircle(), 1000)
        >>> print(f"{edge.center():.6f} {edge.scale():.6f}")
        2.000000 0.010000
        """
        return LawEdge(beta, law=law, side=side, index=index)

    def center(self) -> Any:
        """The eigenvalue at which the standard variable is 0."""
        return self._placement()[0]

    def scale(self) -> Any:
        """How far the eigenvalue moves for a unit of the standard variable."""
        return self._placement()[1]

    def pdf(self, x: Any) -> Any:
        """The density."""
        return self._evaluate("pdf", x, "x", self._pdf)

    def logpdf(self, x: Any) -> Any:
        """The logarithm of the density, which stays finite where `pdf` underflows.

        Parameters
        ----------
        x : array_like
            The points, which broadcast with the sizes.

        Returns
        -------
        float or ndarray
            The log-density at each point.

        Examples
        --------
        >>> print(f"{TracyWidom(2).logpdf(-2):.6f} {TracyWidom(2).logpdf(200):.3f}")
        -0.817845 -3779.759
        """
        return self._evaluate("logpdf", x, "x", self._logpdf)

    def cdf(self, x: Any) -> Any:
        """The probability of a value at or below x."""
        return self._evaluate("cdf", x, "x", lambda x: self._lookup("cdf")(self._standard(x)))

    def sf(self, x: Any) -> Any:
        """The probability of a value above x, which is the p-value of a largest eigenvalue."""
        return self._evaluate("sf", x, "x", lambda x: self._lookup("sf")(self._standard(x)))

    def ppf(self, p: Any) -> Any:
        """The inverse of `cdf`."""
        return self._evaluate("ppf", p, "p", lambda p: self._placed(self._lookup("ppf")(p)))

    def isf(self, p: Any) -> Any:
        """The inverse of `sf`, which is the threshold of a test at the level p.

        Parameters
        ----------
        p : array_like
            Probabilities from 0 to 1, which broadcast with the sizes.

        Returns
        -------
        float or ndarray
            The values that are exceeded with these probabilities.

        Examples
        --------
        >>> print(f"{TracyWidom(1).isf(0.05):.4f}")
        0.9793
        """
        return self._evaluate("isf", p, "p", lambda p: self._placed(self._lookup("isf")(p)))

    def median(self) -> Any:
        """The value at which `cdf` is ½.

        Returns
        -------
        float or ndarray
            One median for each size.

        Examples
        --------
        >>> print(f"{TracyWidom(1).median():.4f}")
        -1.2686
        """
        self._require_numbers("median")
        return self.ppf(0.5)

    def interval(self, confidence: Any) -> tuple[Any, Any]:
        """The interval with a given probability, and equal probabilities on its two sides.

        Parameters
        ----------
        confidence : array_like
            Probabilities from 0 to 1, which broadcast with the sizes.

        Returns
        -------
        low, high : float or ndarray
            The ends of the interval.

        Examples
        --------
        >>> np.round(TracyWidom(1).interval(0.9), 4)
        array([-3.1804,  0.9793])
        """
        self._require_numbers("interval")
        tail = (1 - probabilities(confidence, "confidence")) / 2
        return self.ppf(tail), self.isf(tail)

    def mean(self) -> Any:
        """The mean."""
        return self.center() + self.scale() * table(self.beta).mean

    def var(self) -> Any:
        """The variance."""
        return self.scale() ** 2 * table(self.beta).variance

    def std(self) -> Any:
        """The standard deviation.

        Returns
        -------
        float, ndarray or sympy.Expr
            The root of `var`.

        Examples
        --------
        >>> print(f"{TracyWidom(1).std():.4f}")
        1.2680
        """
        return self.var() ** 0.5

    def stats(self, moments: str = "mv") -> Any:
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
        >>> np.round(TracyWidom(2).stats("mvsk"), 4)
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

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: Any = None) -> Any:
        """Independent draws."""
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


def _size(value: Any, name: str) -> sp.Expr:
    size = exact(value, name)
    if (size - 1).is_negative or (size - 10**15).is_positive:
        raise InvalidValueError(f"{name} must be a count from 1 to 1e15, got {shown(value)}.")
    return size


@dataclass(frozen=True, eq=False, repr=False)
class WignerEdge(TracyWidom):
    """What `TracyWidom.wigner` gives."""

    _: KW_ONLY
    side: Parameter
    second_order: bool

    _rules: ClassVar[Mapping[str, Rule]] = {"side": _size}

    def _centring(self, one: Any, *sizes: Any) -> tuple[Any, Any]:
        (side,) = sizes
        center, scale = _centring.wigner(side, self.beta, self.second_order, one)
        return center / side ** (one / 2), scale / side ** (one / 2)

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        (side,) = self._whole_sizes()
        return _extremes.wigner(side, self.beta, count, rng) / side**0.5


@dataclass(frozen=True, eq=False, repr=False)
class WishartEdge(TracyWidom):
    """What `TracyWidom.wishart` gives."""

    _: KW_ONLY
    side: Parameter
    samples: Parameter
    second_order: bool

    _rules: ClassVar[Mapping[str, Rule]] = {"side": _size, "samples": _size}
    _smallest: ClassVar[bool] = False

    def _centring(self, one: Any, *sizes: Any) -> tuple[Any, Any]:
        side, samples = sizes
        formula = _centring.wishart_smallest if self._smallest else _centring.wishart
        center, scale = formula(side, samples, self.beta, self.second_order, one)
        return center / samples, scale / samples

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        side, samples = self._whole_sizes()
        return _extremes.wishart(side, samples, self.beta, self._smallest, count, rng) / samples


class WishartLowerEdge(WishartEdge):
    """The standard variable grows as the logarithm of the eigenvalue falls."""

    _smallest = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.free_symbols:
            return
        side, samples = self._doubles("smallest", "side", "samples")
        if (abs(samples - side) < 3).any():
            raise InvalidValueError(
                f"smallest=True needs side and samples to differ by at least 3, got {self}. The "
                f"spectrum of a square matrix reaches 0, where the limit is not Tracy–Widom."
            )

    def mean(self) -> Any:
        return self._expect("mean", lambda x: x)

    def var(self) -> Any:
        mean = self._expect("var", lambda x: x)
        return self._expect("var", lambda x: (x - mean) ** 2)

    def _expect(self, method: str, f: Callable[[np.ndarray], np.ndarray]) -> Any:
        self._require_numbers(method)
        standard, (center, scale) = table(self.beta), self._placement()
        pairs = zip(standard.nodes, standard.weights, strict=True)
        return sum(weight * f(center * np.exp(-s * scale / center)) for s, weight in pairs)

    def _standard(self, x: np.ndarray) -> np.ndarray:
        center, scale = self._placement()
        return -np.log(np.maximum(x, 0) / center) * center / scale

    def _placed(self, s: np.ndarray) -> np.ndarray:
        center, scale = self._placement()
        return center * np.exp(-s * scale / center)

    def _lookup(self, method: str) -> Callable[[np.ndarray], np.ndarray]:
        return super()._lookup(_MIRRORED[method])

    def _pdf(self, x: np.ndarray) -> np.ndarray:
        return super()._pdf(x) * self.center() / np.where(x > 0, x, np.inf)

    def _logpdf(self, x: np.ndarray) -> np.ndarray:
        return super()._logpdf(x) + np.log(self.center()) - np.log(np.where(x > 0, x, np.inf))

    def _displacements(self) -> np.ndarray:
        center, scale = self._placement()
        return np.expm1(-np.multiply.outer(scale / center, table(self.beta).nodes))


@dataclass(frozen=True, eq=False, repr=False)
class LawEdge(TracyWidom):
    """What `TracyWidom.edge` gives."""

    _: KW_ONLY
    law: Law
    side: Parameter
    index: int

    _rules: ClassVar[Mapping[str, Rule]] = {"side": _size}
    _size = 100

    def __post_init__(self) -> None:
        if not isinstance(self.law, Law):
            raise InvalidTypeError(f"law must be a Law, got {shown(self.law)}.")
        object.__setattr__(self, "index", integer(self.index, "index", least=-(10**6)))
        super().__post_init__()
        self._edge  # noqa: B018  (which refuses any other kind of edge)

    @cached_property
    def _edge(self) -> tuple[float, float]:
        return square_root_edge(self.law, self.index)

    @property
    def _sign(self) -> int:
        """The way out of the spectrum."""
        return 1 if self.index % 2 else -1

    def _centring(self, one: Any, *sizes: Any) -> tuple[Any, Any]:
        (side,), (edge, slope) = sizes, self._edge
        return edge + 0 * side, (side * slope) ** (-2 * one / 3)

    def mean(self) -> Any:
        return self.center() + self._sign * self.scale() * table(self.beta).mean

    def _standard(self, x: np.ndarray) -> np.ndarray:
        return self._sign * super()._standard(x)

    def _placed(self, s: np.ndarray) -> np.ndarray:
        return super()._placed(self._sign * s)

    def _lookup(self, method: str) -> Callable[[np.ndarray], np.ndarray]:
        return super()._lookup(method if self._sign > 0 else _MIRRORED[method])

    def _displacements(self) -> np.ndarray:
        return self._sign * super()._displacements()

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if self.beta != 1:
            raise InvalidValueError(
                f"a law draws real matrices, so beta must be 1, got {self.beta}."
            )
        (side,) = self._whole_sizes()
        rank = round(side * float(self.law.cdf(self._edge[0]))) - (self._sign > 0)
        return np.array(
            [self.law.eigenvalues(side, rng)[min(rank, side - 1)] for _ in range(count)]
        )

    def _allowance(self, name: str, theory: float, n: int) -> float:
        """With no correction, the error goes like the −1/3 power of the interval's count."""
        mass = np.ptp(self.law.cdf(self.law.edges()[self.index // 2]))
        unit = {"mean": self.std(), "var": self.var()}.get(name, theory)
        return (self._whole_sizes()[0] * mass) ** (-1 / 3) * unit

    def _work(self, n: int) -> float:
        return n * float(self.side) ** 3
