"""Tests that count the components among some eigenvalues. Each assumes less than the one before."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp
from scipy.special import chdtrc

from rmtsym.laws import Law, MarchenkoPastur
from rmtsym.spikes._components.principal import Principal
from rmtsym.tracy_widom import _centring, _share
from rmtsym.tracy_widom._table import table

BEYOND_DOUBT = 1e-6
LEAST_BULK = 10  # fewer eigenvalues, left over from more outliers, would fit any law
_LOOSE = 5  # the widest spacing of an edge, in Tracy–Widom scales of white noise, which has about 1
_WINDOW = 8  # the eigenvalues that measure the spacing at an edge


@dataclass(frozen=True)
class Count(ABC):
    """The components of a matrix that are significant at the level alpha."""

    principal: Principal
    alpha: float

    @abstractmethod
    def p_value(self, removed: int, energy: float) -> float:
        """That of the next component after some, if it had this energy."""

    @cached_property
    def p_values(self) -> np.ndarray:
        """One for each component counted.

        Components of like strength hide each other. So the count starts past the last one that is
        beyond doubt, and a hidden one is tested as if it came just before that one.
        """
        energies, start = self.principal.energies, self.past_the_hidden
        found = [
            min(self.p_value(k, energies[k]), self.p_value(start - 1, energies[k]))
            for k in range(start)
        ]
        for k in range(start, self._most):
            if (p_value := self.p_value(k, energies[k])) >= self.alpha:
                break
            found.append(p_value)
        return np.array(found)

    @property
    def count(self) -> int:
        return len(self.p_values)

    @cached_property
    def threshold(self) -> float:
        """The energy at which the next component would have been counted."""
        from scipy.optimize import brentq  # slow to import

        def excess(log: float) -> float:
            return self.p_value(self.count, np.exp(log)) - self.alpha

        if self.count >= self._most:
            return np.inf
        low = np.log(self.principal.energies[self.count]) - 1e-9
        return np.exp(brentq(excess, low, low + 50, xtol=1e-14)) if excess(low + 50) < 0 else np.inf

    @property
    def _most(self) -> int:
        """The last eigenvalue is noise."""
        return len(self.principal.energies) - 1

    @cached_property
    def past_the_hidden(self) -> int:
        return 0


@dataclass(frozen=True)
class ByShare(Count):
    """White noise: each energy against the sum of itself and the smaller ones."""

    kurtosis: float = 0
    longer: float | None = None  # the longer side, if dependence along it has made it shorter
    scaled_axes: int = 0  # those whose scales were fitted, which narrows the bulk

    def sides(self, removed: int) -> tuple[int, int]:
        shorter, longer = self.principal.sides(removed)
        return shorter, longer if self.longer is None else max(round(self.longer), shorter)

    def p_value(self, removed: int, energy: float) -> float:
        share = energy / (energy + self.principal.tails[removed + 1]) / self._lift(removed)
        return _share.p_value(share, *self.sides(removed), self.principal.beta)

    @property
    def has_heavy_tails(self) -> bool:
        """Past two of its own scales, the edge is set by a few large entries."""
        return self._lift(self.count) == self._most_lift(self.count)

    @cached_property
    def fits(self) -> bool:
        """Whether the bulk's ranks are as near Marchenko and Pastur's as white noise has them."""
        bulk = self.principal.energies[self.count :][::-1]
        if len(bulk) < 2:
            return True
        ranks = len(bulk) * _white(*self.sides(self.count)).cdf(bulk / bulk.mean())
        return bool(np.mean((ranks - np.arange(len(bulk)) - 0.5) ** 2) <= 1 + np.log(len(bulk)) / 4)

    def width(self, removed: int) -> tuple[float, float]:
        """John's test that the bulk is no wider than white noise: its p-value, and the longer side
        that would explain the width."""
        (shorter, longer), beta = self.sides(removed), self.principal.beta
        energies = self.principal.energies / self.principal.energies[removed:].mean()
        if shorter < 2:
            return 1.0, longer
        ratio, spread = shorter / longer, energies[removed:].var()
        # An outlier pushes the bulk together, the more the nearer it is.
        spread += (ratio / strengths(energies[:removed], ratio) ** 2).sum() / longer
        spread = max(spread, np.finfo(float).eps)
        degrees = max((shorter - 1) * (beta * shorter / 2 + 1 - self.scaled_axes), 1)
        expected = (2 * degrees / beta / shorter + max(self.kurtosis, 0)) / longer
        return float(chdtrc(degrees, degrees * spread / expected)), longer * expected / spread

    def widened(self) -> "ByShare":
        """With the longer side that the bulk's width shows (Patterson, Price & Reich 2006).

        From the last component back, each is dropped unless it stands out of a bulk that has been
        widened to hold it, or far out of one that has not.
        """
        found = replace(self, longer=self.width(self.count)[1])
        for k in reversed(range(self.count)):
            energy, wider = self.principal.energies[k], replace(self, longer=self.width(k)[1])
            if wider.p_value(k, energy) < self.alpha or found.p_value(k, energy) < BEYOND_DOUBT**2:
                break
            found = wider
        return found

    @cached_property
    def past_the_hidden(self) -> int:
        """Only the widest gap is tried, among those that leave a bulk."""
        energies = self.principal.energies
        reach = len(energies) - max(len(energies) // 4, _WINDOW // 2)
        if reach < 1:
            return 0
        shares = (
            energies[:reach] / self.principal.tails[:reach] * (len(energies) - np.arange(reach))
        )
        shorter, longer = (side - np.arange(reach) for side in self.sides(0))
        excess = np.log(shares / (1 + np.sqrt(shorter / longer)) ** 2)
        k = int(
            np.argmax(
                np.where(excess > 0, excess + np.log(energies[:reach] / energies[1 : reach + 1]), 0)
            )
        )
        return (k + 1) * (self.p_value(k, energies[k]) < BEYOND_DOUBT * self.alpha)

    def _lift(self, removed: int) -> float:
        """The factor by which the excess kurtosis of the entries moves the edge, to first order.

        For light tails and a short side that overshoots, so there the test is left cautious.
        """
        shorter, longer = self.sides(removed)
        if not self.kurtosis or (self.kurtosis < 0 and shorter < 50):
            return 1.0
        lift = 1 + self.kurtosis / np.sqrt((shorter + 2) * (longer + 2))
        return min(lift, self._most_lift(removed))

    def _most_lift(self, removed: int) -> float:
        center, scale = _centring.wishart(*self.sides(removed), beta=1, second_order=True)
        return 1 + 2 * scale / center


@dataclass(frozen=True, kw_only=True)
class ByLevel(ByShare):
    """White noise of a known variance: each energy against Tracy and Widom's law."""

    variance: float

    def p_value(self, removed: int, energy: float) -> float:
        shorter, longer = self.sides(removed)
        center, scale = _centring.wishart(shorter, longer, self.principal.beta, second_order=True)
        place = (energy / self.variance / self._lift(removed) - center) / scale
        with np.errstate(under="ignore"):
            return float(table(self.principal.beta).sf(np.asarray(place)))

    @property
    def _most(self) -> int:
        return len(self.principal.energies)

    @cached_property
    def past_the_hidden(self) -> int:
        return 0


@dataclass(frozen=True, kw_only=True)
class ByIndependence(ByLevel):
    """No floor of noise: each energy against what the whole variance would give, were it noise.

    On standardised columns that is parallel analysis, with no permutations (Dobriban & Owen 2019).
    """

    def sides(self, removed: int) -> tuple[int, int]:
        return self.principal.sides(0)

    @property
    def _most(self) -> int:
        return len(self.principal.energies) - 1


@dataclass(frozen=True)
class ByGap(Count):
    """Any noise whose spectrum has a square-root edge: each gap against the next few.

    The j-th singular value lies below such an edge by a multiple of (j − ¼)^⅔ (Onatski 2010).
    """

    def p_value(self, removed: int, energy: float) -> float:
        """The gap follows Wigner's surmise, and the spacing that scales it has a χ² error.

        The median and the degrees of freedom were measured on real Wishart matrices.
        """
        roots = np.sqrt(self.principal.energies[removed + 1 :][: self._window + 1])
        spacing = (roots[0] - roots[-1]) / ((len(roots) + 0.75) ** (2 / 3) - 1.75 ** (2 / 3))
        gap = max(energy**0.5 - roots[0], 0) / (0.638 * spacing + 1e-15 * roots[0])
        power = 0.65 * (len(roots) - 1) + 0.5
        return float((1 + (2 ** (1 / power) - 1) * gap**2) ** -power)

    @property
    def has_edge(self) -> bool:
        """Whether the top of the bulk is packed as closely as sampling packs noise."""
        top = np.log(self.principal.energies[self.count :][: self._window + 1])
        center, scale = _centring.wishart(*self.principal.sides(self.count), 1, second_order=True)
        most = min(_LOOSE * scale / center, 2.5 * np.sqrt(2 / self.principal.samples))
        return len(top) > 3 and (top[0] - top[-1]) / (len(top) - 1) < most

    @property
    def _window(self) -> int:
        return int(np.clip(len(self.principal.energies) // 3, 2, _WINDOW))

    @property
    def _most(self) -> int:
        return min(
            len(self.principal.energies) - self._window - 1, len(self.principal.energies) // 2
        )

    @cached_property
    def past_the_hidden(self) -> int:
        energies = self.principal.energies
        wide = [
            k + 1 for k in range(self._most) if self.p_value(k, energies[k]) < self.alpha / (k + 1)
        ]
        return max(wide, default=0)


def strengths(locations: np.ndarray, ratio: float) -> np.ndarray:
    """The θ with (1 + θ)(1 + ratio/θ) = location, or the threshold √ratio inside the bulk."""
    half = np.maximum((locations - 1 - ratio) / 2, np.sqrt(ratio))
    return half + np.sqrt(np.maximum(half**2 - ratio, 0))


@lru_cache(maxsize=32)
def _white(shorter: int, longer: int) -> Law:
    return MarchenkoPastur(sp.Rational(shorter, longer))
