"""A signal of rank one added to a rectangular matrix of noise."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from rmtsym import ensembles
from rmtsym._algebra.ring import coefficients, factored
from rmtsym._core.errors import InvalidValueError, NoClosedFormError
from rmtsym._core.exact import non_negative, positive
from rmtsym._core.model import Parameter, Rule
from rmtsym._core.types import Argument, Numbers
from rmtsym.laws import Law
from rmtsym.spikes._draws import Draw, Outliers, inner, positions, sample_count, unit, updated
from rmtsym.spikes._gaps import ResolventMeans
from rmtsym.spikes._regimes import EdgePair
from rmtsym.spikes._secular import Secular
from rmtsym.spikes._spike import checked_law, sampling_noise


@dataclass(frozen=True, eq=False, repr=False)
class SignalPlusNoise(Secular):
    """YᵀY, where Y = noise + √snr·vuᵀ. See `signal_plus_noise`."""

    ratio: Parameter
    snr: Parameter
    noise: Law | None = field(default=None, kw_only=True)

    _rules: ClassVar[dict[str, Rule]] = {"ratio": positive, "snr": non_negative}
    _strength = "snr"
    _overlaps = ("overlap", "sample_overlap")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.noise is None:
            return
        checked_law(self.noise, "noise", non_negative=True)
        if "ratio" in self._arrays:
            raise InvalidValueError(
                f"ratio must be one value when noise is given, got the shape {self.ratio.shape}."
            )
        if not (self.noise.free_symbols or self.ratio.free_symbols):
            kernel, least = self.noise.atoms().get(0, 0), 1 - 1 / self.ratio
            if kernel < least:
                raise InvalidValueError(
                    f"noise must have a mass of at least {least} at 0, as a matrix of ratio "
                    f"{self.ratio} has, got {kernel}. Pass the law of XᵀX, not that of XXᵀ."
                )

    def bulk(self) -> Law:
        """The limiting spectrum, which a spike does not change."""
        return sampling_noise(self.ratio) if self.noise is None else self.noise

    def sample_overlap(self) -> Numbers | sp.Expr:
        """The squared inner product of v and the outlier's singular vector on its side."""
        return self._predicted("sample_overlap")

    def _ratio(self) -> Any:
        return self.ratio if self.free_symbols else float(self.ratio)

    def _transform(self, r: ResolventMeans) -> Any:
        return r.g * (1 + self._ratio() * r.t)

    def _rule(self, r: ResolventMeans) -> dict[str, Any]:
        c, (x, g, t, v), d = self._ratio(), r, self._transform(r)
        other, spread = 1 + c * t, g * t + x * v  # xG on the side of the samples, and −T′
        slope = (g**2 + v) * other + c * g * spread  # −D′
        # One term each for the noise in the resolvent along u, along v, and between the two.
        noise = other**2 * v + (c * g) ** 2 * (x**2 * v + (1 - c) * t**2) + 2 * c * spread * d
        return {
            "overlap": g * d / slope,
            "sample_overlap": other * d / (x * slope),
            "variance": noise / slope / slope,
        }

    def _is_explicit(self) -> bool:
        return self.noise is None

    def _inverse(self, strength: sp.Symbol) -> EdgePair:
        t = sp.Dummy("t")
        g = t * self.bulk().s_transform(t)
        equation = sp.numer(factored(strength * g * (1 + self.ratio * t) - 1))
        if not equation.is_polynomial(t) or len(line := coefficients(equation, t)) != 2:
            raise NoClosedFormError(
                "the D-transform has no rational inverse. See the noise's equation()."
            )
        root = {t: -line[0] / line[1]}
        return ((1 + t) / g).xreplace(root), g.xreplace(root)

    def _draw(self, n: int, rng: np.random.Generator) -> Draw:
        snr = self._strengths()
        count, samples = len(snr), sample_count(n, self.ratio, len(snr))
        # In the singular bases of the noise. Of the samples beyond its rank only V's Gram matrix
        # matters, so a few rows stand for them all.
        rank = min(n, samples)
        rows, spare = rng.standard_normal((min(samples, rank + count), count)), samples - rank
        if spare > count:
            gram = spare * ensembles.wishart(count, Fraction(count, spare), rng)
            rows[rank:] = np.linalg.cholesky(gram).T
        u, v = np.linalg.qr(rng.standard_normal((n, count)))[0], np.linalg.qr(rows)[0]
        data = v * np.sqrt(snr) @ u.T
        data[np.diag_indices(rank)] += np.sqrt(self.bulk().eigenvalues(n, rng)[-rank:].clip(min=0))
        eigenvalues, vectors = np.linalg.eigh(data.T @ data)
        ranks = n - count + positions(snr)
        vectors = vectors[:, ranks]
        cosines = {"overlap": u.T @ vectors, "sample_overlap": v.T @ unit(data @ vectors)}
        return Draw(eigenvalues, ranks, cosines)

    def _redraw(self, n: int, count: int, rng: np.random.Generator) -> Outliers | None:
        """Gaussian noise lets v be the first sample, whose row r adds rrᵀ to the others' YᵀY."""
        if self.noise is not None:
            return None
        (snr,), samples = self._strengths(), sample_count(n, self.ratio, 1)
        divisor = float(n / self.ratio)
        others = ensembles.laguerre_eigenvalues(n, Fraction(n, samples - 1), rng=rng)
        u = unit(rng.standard_normal((n, count)))
        row = rng.standard_normal((n, count)) / np.sqrt(divisor) + np.sqrt(snr) * u
        locations, vectors = updated(others * (samples - 1) / divisor, row, 1, n - 1)
        scores = inner(row, vectors) / np.sqrt(locations)
        return Outliers(locations, {"overlap": inner(u, vectors), "sample_overlap": scores})


def signal_plus_noise(
    ratio: Argument, snr: Argument, *, noise: Law | None = None, together: bool = False
) -> SignalPlusNoise:
    r"""The largest eigenvalue of YᵀY, where Y = X + √snr·vuᵀ has one row for each sample.

    Here u and v are unit vectors. With the ratio c and the law μ of XᵀX, the outlier λ solves
    (Benaych-Georges & Nadakuditi 2012)

    .. math::

        G(\lambda) \big( 1 + c \, (\lambda G(\lambda) - 1) \big) = \frac{1}{\mathrm{snr}}, \qquad
        G(x) = \int \frac{\mu(dt)}{x - t}.

    Parameters
    ----------
    ratio : float, array_like or sympy.Expr
        c, the number of columns over the number of samples.
    snr : float, array_like or sympy.Expr
        The squared singular value of the signal.
    noise : Law, optional
        μ, for any noise X that is free from u and v. By default X has independent entries of
        variance 1/samples.
    together : bool, default False
        Whether a list of spikes is simulated in one matrix, in orthogonal directions. Otherwise an
        array is a sweep, with a matrix for each entry.

    Returns
    -------
    Spike
        Its ``overlap()`` is that with u, and its ``sample_overlap()`` that with v.

    Raises
    ------
    ValueError
        If ``ratio`` is not positive, ``snr`` is negative, or ``noise`` cannot be the law of XᵀX at
        this ratio.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> spike = rmt.spikes.signal_plus_noise(2, 4)
    >>> print(spike.location(), spike.overlap().round(4), spike.sample_overlap().round(4))
    7.5 0.5833 0.7
    """
    return SignalPlusNoise(ratio, snr, noise=noise, together=together)
