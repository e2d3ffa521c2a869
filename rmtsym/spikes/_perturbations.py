"""A spike added to a matrix, or multiplied into it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidValueError, NoClosedFormError
from rmtsym._core.exact import exact, integer
from rmtsym._core.model import Parameter, Rule
from rmtsym._core.types import Argument, Numbers
from rmtsym.laws import Law
from rmtsym.spikes._draws import Draw, Outliers, inner, positions, unit, updated
from rmtsym.spikes._gaps import GapEnd, ResolventMeans, parts
from rmtsym.spikes._regimes import EdgePair
from rmtsym.spikes._secular import Secular
from rmtsym.spikes._spike import checked_law

_W = sp.Dummy("w")
_PLOTTED_GAPS = 8


@dataclass(frozen=True, eq=False, repr=False)
class _Perturbation(Secular):
    law: Law
    strength: Parameter
    gap: int | None = field(default=None, kw_only=True)

    _strength = "strength"

    def __post_init__(self) -> None:
        checked_law(self.law, "law", non_negative=self._non_negative)
        super().__post_init__()
        if self.gap is not None:
            object.__setattr__(self, "gap", integer(self.gap, "gap", least=0))
            if not self.law.free_symbols and self.gap >= (count := len(self._spectrum()) - 1):
                raise InvalidValueError(
                    f"gap must be below {count}, the number of gaps between the intervals and "
                    f"atoms of {self.law}, got {self.gap}. Leave it out for the outer outlier."
                )

    def bulk(self) -> Law:
        """The limiting spectrum, which a spike does not change."""
        return self.law

    def _spectrum(self) -> np.ndarray:
        return np.array(parts(self.law, exactly=False))

    def _lowest(self) -> int:
        """The first part of the spectrum that the transform sees."""
        return 0

    def _gaps(self, sign: int) -> list[int]:
        """The outer gap, and then the one beside an atom at the far end, if there is one."""
        if self.gap is not None:
            return [self.gap]
        spectrum = parts(self.law)
        first, last = self._lowest(), len(spectrum) - 1
        own, (low, high), beside = (
            (last, spectrum[first], first) if sign > 0 else (first - 1, spectrum[last], last - 1)
        )
        return [own, beside] if low == high and first < last else [own]

    def _require_outer(self) -> None:
        if self.gap is not None:
            raise NoClosedFormError(
                "a transform's inverse is known outside the bulk only. See the law's equation()."
            )

    def _outliers(self) -> np.ndarray:
        gaps = range(count if (count := len(self._spectrum()) - 1) <= _PLOTTED_GAPS else 0)
        found = [Secular._outliers(replace(self, gap=gap)) for gap in {None, self.gap, *gaps}]
        return np.concatenate(found)

    def _frame(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A's eigenvalues, the directions in its eigenbasis, and the ranks of the outliers.

        Each spike takes one eigenvalue across a gap, and a stronger one takes it further.
        """
        strengths, spectrum = self._strengths(), self._spectrum()
        eigenvalues, count = self.law.eigenvalues(n, rng), len(strengths)
        directions = np.linalg.qr(rng.standard_normal((n, count)))[0]
        low, high = np.r_[-np.inf, spectrum.ravel(), np.inf].reshape(-1, 2, 1).transpose(1, 0, 2)
        centres = np.r_[-np.inf, (low[1:-1, 0] + high[1:-1, 0]) / 2, np.inf]
        # The gap nearest to each location, and the upper one where an atom leaves a choice.
        x = np.nan_to_num(np.ravel(self.location()))
        gap = len(spectrum) - np.fmax(low - x, x - high).clip(min=0)[::-1].argmin(axis=0)
        gap = np.where(np.isinf(self.location()), len(spectrum) * (x > 0), gap)
        below = np.searchsorted(eigenvalues, centres[gap if self.gap is None else self.gap + 1])
        ranks = below + positions(strengths) - count * (strengths >= 0)
        return eigenvalues, directions, ranks.clip(0, n - 1)


@dataclass(frozen=True, eq=False, repr=False)
class Additive(_Perturbation):
    """A + θuuᵀ. See `additive`."""

    _rules: ClassVar[dict[str, Rule]] = {"strength": exact}
    _overlaps = ("overlap",)
    _non_negative = False

    def _transform(self, r: ResolventMeans) -> Any:
        return r.g

    def _rule(self, r: ResolventMeans) -> dict[str, Any]:
        slope = r.g**2 + r.v  # −G′
        return {"overlap": r.g**2 / slope, "variance": r.v / slope / slope}

    def _inverse(self, strength: sp.Symbol) -> EdgePair:
        self._require_outer()
        r: sp.Expr = self.law.r_transform(_W)
        return strength + r.xreplace({_W: 1 / strength}), 1 / strength

    def _draw(self, n: int, rng: np.random.Generator) -> Draw:
        spectrum, u, ranks = self._frame(n, rng)
        eigenvalues, vectors = np.linalg.eigh(np.diag(spectrum) + u * self._strengths() @ u.T)
        return Draw(eigenvalues, ranks, {"overlap": u.T @ vectors[:, ranks]})

    def _redraw(self, n: int, count: int, rng: np.random.Generator) -> Outliers:
        (spectrum, _, (rank,)), (strength,) = self._frame(n, rng), self._strengths()
        u = unit(rng.standard_normal((n, count)))
        locations, vectors = updated(spectrum, abs(strength) ** 0.5 * u, np.sign(strength), rank)
        return Outliers(locations, {"overlap": inner(u, vectors)})


def _above_minus_one(value: Any, name: str) -> sp.Expr:
    if ((result := exact(value, name)) + 1).is_positive is False:
        raise InvalidValueError(
            f"{name} must be above −1, so that I + {name}·uuᵀ is positive definite, got {value}."
        )
    return result


@dataclass(frozen=True, eq=False, repr=False)
class Multiplicative(_Perturbation):
    """S^½ A S^½, with S = I + θuuᵀ. See `multiplicative`."""

    _rules: ClassVar[dict[str, Rule]] = {"strength": _above_minus_one}
    _overlaps = ("overlap", "sample_overlap", "product_overlap")

    def sample_overlap(self) -> Numbers | sp.Expr:
        """The overlap on the side of the samples: for A = XᵀX, that of X S Xᵀ with Xu/‖Xu‖."""
        return self._predicted("sample_overlap")

    def product_overlap(self) -> Numbers | sp.Expr:
        """The overlap of u with the right eigenvector of A S, which has the same eigenvalues."""
        return self._predicted("product_overlap")

    def _transform(self, r: ResolventMeans) -> Any:
        return r.t

    def _rule(self, r: ResolventMeans) -> dict[str, Any]:
        slope, mean = r.g * r.t + r.x * r.v, self.law.mean()  # −T′
        return {
            "overlap": r.g * r.t / slope,
            "sample_overlap": r.t**2 / slope / (mean if self.free_symbols else float(mean)),
            "product_overlap": r.t**2 / (r.t**2 + r.x**2 * r.v),
            "variance": r.v * (r.x / slope) ** 2,
        }

    def _inverse(self, strength: sp.Symbol) -> EdgePair:
        self._require_outer()
        formula: sp.Expr = self.law.s_transform(_W)
        s = formula.xreplace({_W: 1 / strength})
        return (1 + strength) / s, s / strength

    # A kernel of A stays one, so T has no pole at 0.

    def _lowest(self) -> int:
        return int(not self._spectrum()[0].any())

    def _atoms(self) -> list[sp.Expr]:
        return [atom for atom in self.law.atoms() if atom != 0]

    def _limit(self, gap_end: GapEnd) -> float:
        if gap_end.edge == 0:
            return float(self.law.atoms().get(0, 0) - 1)
        return super()._limit(gap_end)

    def _draw(self, n: int, rng: np.random.Generator) -> Draw:
        spectrum, u, ranks = self._frame(n, rng)
        half = np.sqrt(spectrum.clip(min=0))[:, None]

        def power(exponent: float) -> np.ndarray:
            return np.eye(n) + u * ((1 + self._strengths()) ** exponent - 1) @ u.T

        factor = half * power(0.5)
        eigenvalues, vectors = np.linalg.eigh(factor.T @ factor)
        vectors = vectors[:, ranks]
        cosines = {
            "overlap": u.T @ vectors,
            "sample_overlap": unit(half * u).T @ unit(factor @ vectors),
            "product_overlap": u.T @ unit(power(-0.5) @ vectors),
        }
        return Draw(eigenvalues, ranks, cosines)

    def _redraw(self, n: int, count: int, rng: np.random.Generator) -> Outliers:
        """On the side of the samples the matrix is A^½ S A^½ = A + θwwᵀ, with w = A^½u."""
        (spectrum, _, (rank,)), (strength,) = self._frame(n, rng), self._strengths()
        half, u = np.sqrt(spectrum.clip(min=0))[:, None], unit(rng.standard_normal((n, count)))
        w = abs(strength) ** 0.5 * half * u
        locations, samples = updated(spectrum, w, np.sign(strength), rank)
        product = half * samples
        features = product + (np.sqrt(1 + strength) - 1) * inner(u, product) * u
        cosines = {
            "overlap": inner(u, unit(features)),
            "sample_overlap": inner(unit(w), samples),
            "product_overlap": inner(u, unit(product)),
        }
        return Outliers(locations, cosines)


def additive(
    law: Law, strength: Argument, *, gap: int | None = None, together: bool = False
) -> Additive:
    r"""The outlier of A + θuuᵀ, where A has a given law μ and u is a unit vector free from A.

    The outlier λ and the squared overlap of its eigenvector v with u satisfy (Benaych-Georges &
    Nadakuditi 2011)

    .. math::

        G(\lambda) = \frac1\theta, \qquad (u^T v)^2 = -\frac{1}{\theta^2 G'(\lambda)}, \qquad
        G(x) = \int \frac{\mu(dt)}{x - t}.

    If the spectrum ends in an atom on the side opposite to the push, a spike below the threshold
    may lift an eigenvalue off that atom, and the predictions are then for that one.

    Parameters
    ----------
    law : Law
        μ, the spectrum of A.
    strength : float, array_like or sympy.Expr
        θ. A positive one pushes the outlier above the bulk, and a negative one below.
    gap : int, optional
        A spike may also put an outlier in each gap of the bulk. ``gap=0`` asks about the lowest
        gap. The default is the outlier outside the whole bulk.
    together : bool, default False
        Whether a list of spikes is simulated in one matrix, in orthogonal directions. Otherwise an
        array is a sweep, with a matrix for each entry.

    Returns
    -------
    Spike
        It predicts the ``location``, ``overlap``, ``threshold`` and ``fluctuation``.

    Raises
    ------
    ValueError
        If the bulk has no such gap.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> rmt.spikes.additive(rmt.Semicircle(), [-2, 0.5, 2]).location()
    array([-2.5,  2. ,  2.5])
    >>> rmt.spikes.additive(rmt.Semicircle(), sp.Symbol("theta", positive=True)).overlap()
    Piecewise((1 - 1/theta**2, theta > 1), (0, True))
    """
    return Additive(law, strength, gap=gap, together=together)


def multiplicative(
    law: Law, strength: Argument, *, gap: int | None = None, together: bool = False
) -> Multiplicative:
    r"""The outlier of √S·A·√S, where S = I + θuuᵀ, and A has a given law μ and is free from u.

    The outlier λ and the squared overlap of its eigenvector v with u satisfy (Benaych-Georges &
    Nadakuditi 2011)

    .. math::

        T(\lambda) = \frac1\theta, \qquad
        (u^T v)^2 = -\frac{1 + \theta}{\theta^2 \lambda T'(\lambda)}, \qquad
        T(x) = \int \frac{t \, \mu(dt)}{x - t}.

    For Marchenko–Pastur this is the spiked covariance of Baik and Silverstein (2006) and Paul
    (2007). A kernel of A stays as it is, so the lower edge is that of the other eigenvalues.

    Parameters
    ----------
    law : Law
        μ, the spectrum of A, with no negative eigenvalues.
    strength : float, array_like or sympy.Expr
        θ > −1.
    gap : int, optional
        A spike may also put an outlier in each gap of the bulk. ``gap=0`` asks about the lowest
        gap. The default is the outlier outside the whole bulk.
    together : bool, default False
        Whether a list of spikes is simulated in one matrix, in orthogonal directions. Otherwise an
        array is a sweep, with a matrix for each entry.

    Returns
    -------
    Spike
        It also has ``sample_overlap()``, which for A = XᵀX is the overlap of the eigenvector of
        XSXᵀ with Xu/‖Xu‖, and ``product_overlap()``, that of u with the right eigenvector of AS.

    Raises
    ------
    ValueError
        If the law has negative eigenvalues, θ ≤ −1, or the bulk has no such gap.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> spike = rmt.spikes.multiplicative(rmt.MarchenkoPastur(0.25), 1)
    >>> print(spike.threshold(), spike.location(), spike.overlap().round(12))
    0.5 2.5 0.6
    """
    return Multiplicative(law, strength, gap=gap, together=together)
