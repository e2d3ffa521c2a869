"""One more eigenvalue in a population's covariance, as the sample covariance shows it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, cast

import numpy as np
import sympy as sp
from flint import fmpq

from rmtsym import ensembles
from rmtsym._core.exact import positive
from rmtsym._core.model import Parameter, Rule
from rmtsym._core.types import Argument, Numbers, Values
from rmtsym._numerics.newton.certify import blocks
from rmtsym.laws import Law
from rmtsym.laws._internal import Traits, as_covariance
from rmtsym.spikes._draws import Draw, Outliers, inner, positions, sample_count, unit, updated
from rmtsym.spikes._gaps import parts, resolvent
from rmtsym.spikes._regimes import Formulas, computed, regimes, tidy, turning_points
from rmtsym.spikes._spike import Predictions, Spike, checked_law, remembered, sampling_noise

_SAME_MASS = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Population(Spike):
    """C^½ XᵀX C^½/samples, where C has a law and one more eigenvalue. See `population`."""

    population: Law
    ratio: Parameter
    value: Parameter

    _rules: ClassVar[dict[str, Rule]] = {"ratio": positive, "value": positive}
    _strength = "value"
    _overlaps = ("overlap", "sample_overlap")

    def __post_init__(self) -> None:
        law = as_covariance(self.population, "population").law
        object.__setattr__(self, "population", checked_law(law, "population", non_negative=True))
        super().__post_init__()

    def bulk(self) -> Law:
        """The limiting spectrum of the sample covariance, which a spike does not change."""
        return self.population @ sampling_noise(self.ratio)

    def threshold(self) -> Numbers | sp.Expr:
        """The value, nearest to this one, at which an outlier meets an edge of the bulk."""
        return super().threshold()

    def sample_overlap(self) -> Numbers | sp.Expr:
        """The overlap on the side of the samples: that of the outlier's scores with Xu/‖Xu‖."""
        return self._predicted("sample_overlap")

    def _is_explicit(self) -> bool:
        return Traits(self.population).constant is not None

    def _formulas(self, strength: sp.Symbol) -> Formulas:
        law, alpha = self.population, strength
        atoms, intervals = law.atoms(), law.support()

        def listed(k: int) -> sp.Expr:
            return sp.Add(*(mass * x**k / (alpha - x) ** k for x, mass in atoms.items()))

        if self._is_explicit():
            outlier = _rule(alpha, self.ratio, listed(1), listed(2))
            thresholds = turning_points(outlier["location"], alpha)
            assert thresholds is not None
            outlier = {name: tidy(formula, alpha) for name, formula in outlier.items()}
            return regimes(alpha, outlier, thresholds, self.bulk().support()[0], *atoms)
        stuck = computed("bulk_location", self.free_symbols, lambda v: self._at(v).location())

        def other(name: str) -> sp.Expr:
            return stuck if name == "location" else sp.S.Zero

        def outside(t: sp.Expr, square: sp.Expr) -> Formulas:
            outlier = _rule(alpha, self.ratio, t, square)
            apart = _with_defaults(outlier["sample_overlap"]) > 0
            return {k: sp.Piecewise((f, apart), (other(k), True)) for k, f in outlier.items()}

        def from_transform(m: sp.Expr) -> Formulas:
            """One regime at a time: sympy takes minutes over a condition with cases in it."""
            if not m.is_Piecewise:
                return outside(t := -alpha * m - 1, -t - alpha * t.diff(alpha))
            cases = [(from_transform(piece), condition) for piece, condition in m.args]
            return {k: sp.Piecewise(*((own[k], c) for own, c in cases)) for k in cases[0][0]}

        found = from_transform(law.stieltjes(alpha)) if intervals else outside(listed(1), listed(2))
        left_out = ~sp.And(*(_holds(end, lambda _: sp.true) for end in sp.flatten(intervals)))
        within = sp.Or(
            *(sp.Eq(alpha, x) for x in atoms),
            *(_holds(low, alpha.__ge__) & _holds(high, alpha.__le__) for low, high in intervals),
        )
        # Where an atom has lost its mass, the formulas are 0/0 at its place.
        places = ((sp.Eq(alpha, x), mass) for x, mass in atoms.items())
        absent = sp.Or(
            *(at & _holds(m, lambda v: sp.Eq(v, 0)) for at, m in places if at is not sp.false)
        )

        def joined(name: str) -> sp.Expr:
            solved = computed(name, self.free_symbols, lambda v: self._at(v)._predicted(name))
            first = [(sp.nan, left_out)] + [(solved, absent)] * (name != "location")
            return sp.Piecewise(*first, (other(name), within), *_cases(found[name]))

        formulas = {name: joined(name) for name in found}
        threshold = computed("threshold", self.free_symbols, lambda v: self._at(v).threshold())
        return formulas | {"threshold": threshold}

    def _numbers(self) -> Predictions:
        ratios, values = (a.ravel() for a in self._doubles("a prediction", "ratio", "value"))
        spectrum: np.ndarray = np.array(parts(self.population, exactly=False))
        low, high = spectrum[_nearest(spectrum, values)].T
        result = {k: np.zeros(len(values)) for k in ("location", "variance", *self._overlaps)}
        for i in blocks(np.flatnonzero((values < low) | (values > high))):
            r = resolvent(self.population, fmpq(0), values[i])
            outlier = _rule(values[i], ratios[i], r.t, r.t**2 + r.x**2 * r.v)
            apart = outlier["sample_overlap"] > 0
            for name, numbers in outlier.items():
                result[name][i[apart]] = numbers[apart]
        stuck = np.flatnonzero(result["sample_overlap"] == 0)
        result["location"][stuck] = self._in_the_bulk(stuck)[0]
        return result

    def _thresholds(self) -> np.ndarray:
        return self._in_the_bulk(np.arange(len(self._strengths())))[1]

    def _in_the_bulk(self, index: np.ndarray) -> np.ndarray:
        """The locations that some of the values have if they are no outliers, and thresholds.

        An eigenvalue keeps its rank, so it is at a quantile of the bulk (Bai & Yao 2012).
        """
        ratios, values = (a.ravel()[index] for a in self._doubles("threshold", "ratio", "value"))
        result = np.empty((2, len(index)))
        for ratio in np.unique(ratios):
            spike = replace(self, ratio=ratio if "ratio" in self._arrays else self.ratio)
            bulk, alpha = remembered(spike.bulk()), values[ratios == ratio]
            edges, critical = _bands(bulk, ratio)
            band = _nearest(critical, alpha)
            (low, high), (start, end) = edges[band].T, critical[band].T
            level = self.population.cdf(alpha)
            ends = [level >= bulk.cdf(high) - _SAME_MASS, level <= bulk.cdf(low) + _SAME_MASS]
            nearer = np.where(alpha - start < end - alpha, start, end)
            result[:, ratios == ratio] = (
                np.select(ends, [high, low], bulk.ppf(level)),
                np.select(ends, [end, start], nearer),
            )
        return result

    def _draw(self, n: int, rng: np.random.Generator) -> Draw:
        values = self._strengths()
        count, samples = len(values), sample_count(n, self.ratio, len(values))
        rest = self.population.eigenvalues(n - count, rng).clip(min=0)
        root = np.sqrt(np.r_[values, rest])
        matrix = root[:, None] * ensembles.wishart(n, self.ratio, rng) * root
        eigenvalues, vectors = np.linalg.eigh(matrix)
        # The rank in the population, or else the first one that is clear of the kernel.
        below = np.searchsorted(rest, values * (1 + 1e-12))
        ranks = np.maximum(below, n - samples) + positions(values)
        cosine = vectors[:count, ranks.clip(max=n - 1)]
        scores = cosine * np.sqrt(eigenvalues[ranks].clip(min=0) / matrix.diagonal()[:count, None])
        return Draw(eigenvalues, ranks, {"overlap": cosine, "sample_overlap": scores})

    def _redraw(self, n: int, count: int, rng: np.random.Generator) -> Outliers:
        """The spike's column w of the data adds wwᵀ to the Gram matrix of the other columns."""
        (value,), samples = self._strengths(), sample_count(n, self.ratio, 1)
        rest = self.population.eigenvalues(n - 1, rng).clip(min=0)
        noise = ensembles.wishart(n - 1, self.ratio * (n - 1) / n, rng)
        others = np.r_[0, np.linalg.eigvalsh(np.sqrt(rest)[:, None] * noise * np.sqrt(rest))]
        # Of the Gram matrix's kernel only w's length in it matters, so one axis stands for it all.
        column, absent = rng.standard_normal((n, count)), max(n - samples, 0)
        column[:absent] = 0
        if samples > n:
            column[0] = np.sqrt(rng.chisquare(float(samples - n + 1), count))
        column *= np.sqrt(value * float(self.ratio) / n)
        rank = max(np.searchsorted(rest, value * (1 + 1e-12)), absent)
        locations, vectors = updated(np.sort(others), column, 1, int(rank))
        cosines = {
            "overlap": inner(column, vectors) / np.sqrt(locations),
            "sample_overlap": inner(unit(column), vectors),
        }
        return Outliers(locations, cosines)


def _cases(formula: sp.Expr) -> Sequence[tuple[sp.Expr, sp.Basic]]:
    return formula.args if formula.is_Piecewise else [(formula, sp.true)]


def _holds(formula: sp.Expr, test: Callable[[sp.Expr], sp.Basic]) -> sp.Basic:
    """The condition under which a formula has a case, and that case passes a test."""
    if not isinstance(formula, sp.Piecewise):
        return test(formula)
    result = sp.false
    for piece, condition in formula.args[::-1]:
        own = _holds(piece, test)
        result = condition | result if own is sp.true else condition & own | ~condition & result
    return result


def _with_defaults(formula: sp.Basic) -> sp.Basic:
    return formula.replace(sp.Piecewise, lambda *cases: sp.Piecewise(*cases, (0, True)))


def _nearest(intervals: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Which of some intervals, disjoint and in order, is nearest to each point."""
    return np.searchsorted((intervals[:-1, 1] + intervals[1:, 0]) / 2, x)


def _rule(alpha: Any, ratio: Any, t: Any, square: Any) -> dict[str, Any]:
    """From T and ``square``, the means of t/(α − t) and of its square over the population.

    The sampling noise acts through its S-transform at T, which is 1/(1 + ratio·T).
    """
    gain, slope = 1 + ratio * t, 1 - ratio * square
    return {
        "location": alpha * gain,
        "overlap": slope / gain,
        "sample_overlap": slope,
        "variance": ratio * alpha**2 * slope,
    }


@lru_cache(maxsize=64)
def _bands(bulk: Law, ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """The bulk's intervals, and the values whose outliers touch their ends.

    The bulk's T at an outlier is the population's at the value, which inverts the rule.
    """
    intervals = [(low, high) for low, high in parts(bulk) if low != high]
    edges = np.array(intervals, dtype=object).astype(float)
    critical = edges.copy()
    for k, end in np.argwhere(np.isfinite(edges) & (edges > 0)):
        offset = 2.0**-110 * edges[k, end] * np.array([2 * end - 1])
        critical[k, end] /= 1 + ratio * resolvent(bulk, intervals[k][end], offset).t[0]
    return edges, critical


def population(
    population: Law | Values, ratio: Argument, value: Argument, *, together: bool = False
) -> Population:
    r"""What a sample covariance makes of one eigenvalue α beside a population spectrum ν.

    With the ratio c, let

    .. math:: \psi(\alpha) = \alpha + c \, \alpha \int \frac{t \, \nu(dt)}{\alpha - t}.

    If α is outside ν and ψ′(α) > 0, there is an outlier at ψ(α) with the squared overlap
    αψ′(α)/ψ(α) (Bai & Yao 2012; Mestre 2008). Otherwise the eigenvalue sticks to an edge, or lies
    inside the bulk if the sampling noise has closed its gap.

    Parameters
    ----------
    population : array_like or Law
        ν, as a covariance matrix, its eigenvalues, or their law.
    ratio : float, array_like or sympy.Expr
        c, the number of columns over the number of samples.
    value : float, array_like or sympy.Expr
        α > 0. It may be above the population, below it, or in a gap.
    together : bool, default False
        Whether a list of spikes is simulated in one matrix, in orthogonal directions. Otherwise an
        array is a sweep, with a matrix for each entry.

    Returns
    -------
    Spike
        Its ``threshold()`` is the nearest α at which an outlier meets an edge. It also has
        ``sample_overlap()``, the overlap on the side of the samples.

    Raises
    ------
    ValueError
        If ``population`` is not a covariance, or ``ratio`` or ``value`` is not positive.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> spike = rmt.spikes.population(rmt.Atoms([1, 9]), 0.1, 4)
    >>> print(spike.location().round(4), spike.overlap().round(4))
    3.7067 0.8983
    """
    return Population(cast(Law, population), ratio, value, together=together)
