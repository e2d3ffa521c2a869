"""The spectrum of a neural network's loss Hessian, as a free sum."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import sympy as sp
from flint import acb, arb

from rmtsym._core.errors import InvalidValueError, NoClosedFormError, shown
from rmtsym._core.exact import non_negative, positive
from rmtsym._core.lambdify import vectorised
from rmtsym._core.model import Model, Parameter, Rule
from rmtsym._core.precision import precision
from rmtsym._core.types import Numbers, Result
from rmtsym.laws import Law, MarchenkoPastur, Semicircle

_ENERGY, _RATIO = sp.Dummy("energy", positive=True), sp.Dummy("ratio", positive=True)


class _Kind(NamedTuple):
    """A model of H₁. It grows as the square root of the energy, so it is given at energy 1."""

    law: Callable[[sp.Expr], Law]  # of the ratio
    phase: Callable[[arb, acb], arb]  # of the ratio and w, in the upper half plane: Im ∫₀ʷ R
    singular_from: float  # the ratio from which H₀ and H₁ have too little rank to fill the space


_KINDS = {
    "product_wishart": _Kind(
        lambda ratio: (MarchenkoPastur(2 * ratio) - MarchenkoPastur(2 * ratio)) / sp.sqrt(8),
        lambda ratio, w: _angles(ratio * w / arb(2).sqrt()) / (2 * ratio),
        singular_from=2,
    ),
    "wigner": _Kind(lambda _: Semicircle(2), lambda _, w: (w * w).imag, singular_from=np.inf),
}


@dataclass(frozen=True, eq=False, repr=False)
class Hessian(Model):
    r"""The spectrum of the Hessian H₀ + H₁ of a neural network's squared loss.

    H₀ is the Gauss–Newton part, and H₁ the part that the residuals multiply. The model takes them
    to be free (Pennington and Bahri 2017). In ``simulate(n)``, n is the side of the Hessian.

    Parameters
    ----------
    energy : float, array_like or sympy.Expr
        ε ≥ 0, the loss for each output, so a residual has the variance 2ε.
    ratio : float, array_like or sympy.Expr
        φ > 0, the number of parameters for each scalar residual.
    kind : {"product_wishart", "wigner"}, default "product_wishart"
        The model of H₁.

    Raises
    ------
    ValueError
        If a parameter is out of its range, or ``kind`` is unknown.

    See Also
    --------
    relu_network_hessian : The exact H₀ and H₁ of a real network.

    Notes
    -----
    H₀ is ``MarchenkoPastur(φ)``, and H₁ is

    - for "product_wishart", √(ε/8) times the difference of two ``MarchenkoPastur(2φ)``;
    - for "wigner", ``Semicircle(2ε)``.

    So the R-transforms of H₀ + H₁ are, in that order,

    .. math::

        R(w) = \frac{1}{1 - \phi w} + \frac{\epsilon \phi w}{2 - \epsilon \phi^2 w^2}, \qquad
        R(w) = \frac{1}{1 - \phi w} + 2 \epsilon w.

    The first H₁ fits a real ReLU network, but H₀ does not.

    Examples
    --------
    >>> import sympy as sp
    >>> from rmtsym.models import Hessian
    >>> energy, ratio, w = sp.symbols("epsilon phi w", positive=True)
    >>> sp.cancel(Hessian(energy, ratio).h1().r_transform(w))
    -epsilon*phi*w/(epsilon*phi**2*w**2 - 2)
    >>> Hessian([0.08, 0.1, 1], 0.5).index().round(6)
    array([0.      , 0.003012, 0.124481])
    """

    energy: Parameter
    ratio: Parameter
    kind: str = "product_wishart"

    _notation: ClassVar = {"energy": r"\epsilon", "ratio": r"\phi"}
    _rules: ClassVar[Mapping[str, Rule]] = {"energy": non_negative, "ratio": positive}
    _predictions = ("law", "h0", "h1", "critical_energy", "index")
    _plotted = ("law", "index")

    def __post_init__(self) -> None:
        if not isinstance(self.kind, str) or self.kind not in _KINDS:
            raise InvalidValueError(f"kind must be one of {list(_KINDS)}, got {shown(self.kind)}.")
        super().__post_init__()

    def law(self) -> Law:
        """The spectrum of H₀ + H₁.

        For densities over arrays of parameters, pass symbols and use the law's ``lambdify``.

        Returns
        -------
        Law
            The free sum ``h0() + h1()``. Its equation is a quartic, or a cubic for "wigner".

        Raises
        ------
        ValueError
            If a parameter is an array.

        Examples
        --------
        >>> from rmtsym.models import Hessian
        >>> Hessian(energy=1, ratio=0.5, kind="wigner").law().var()
        5/2
        """
        return self._laws[2]

    def h0(self) -> Law:
        """The spectrum of the Gauss–Newton part H₀.

        Returns
        -------
        Law
            ``MarchenkoPastur(ratio)``. Every call gives the same matrix, the one that is in `law`.

        Raises
        ------
        ValueError
            If a parameter is an array.

        Examples
        --------
        >>> from rmtsym.models import Hessian
        >>> Hessian(energy=1, ratio=0.5).h0()
        MarchenkoPastur(1/2)
        """
        return self._laws[0]

    def h1(self) -> Law:
        """The spectrum of H₁, the part of the Hessian that the residuals multiply.

        Returns
        -------
        Law
            A symmetric law of variance εφ/2, or 2ε for "wigner". Every call gives the same matrix,
            the one that is in `law`.

        Raises
        ------
        ValueError
            If a parameter is an array.

        Examples
        --------
        >>> from rmtsym.models import Hessian
        >>> Hessian(energy=1, ratio=0.5).h1().var()
        1/4
        """
        return self._laws[1]

    def critical_energy(self) -> Result:
        """The greatest energy at which the Hessian has no negative eigenvalues.

        Returns
        -------
        float, ndarray or sympy.Expr
            The energy that puts the lower edge of `law` at 0. It is 0 from ratio 1 on, and does not
            depend on the model's own energy.

        Examples
        --------
        >>> import sympy as sp
        >>> from rmtsym.models import Hessian
        >>> Hessian(sp.Symbol("energy"), sp.Rational(3, 8), "wigner").critical_energy()
        3/128
        """
        critical, other = _critical_energy(self.kind)
        if self.free_symbols:
            return sp.Piecewise(
                (critical.xreplace({_RATIO: self.ratio}), self.ratio < 1), (0, True)
            )
        # The smaller root of a quadratic cancels, so it is taken from the product of the two.
        stable = sp.Piecewise(
            (0, _RATIO >= 1),
            (critical, critical + other > 0),
            (sp.factor(sp.expand(critical * other)) / other, True),
        )
        return vectorised([_RATIO], stable)(*self._doubles("critical_energy", "ratio"))[()]

    def index(self) -> Numbers:
        """The fraction of the Hessian's eigenvalues that are below 0.

        Returns
        -------
        float or ndarray
            0 up to the `critical_energy`, past which it sets in as (energy − critical)^(3/2).

        Raises
        ------
        NoClosedFormError
            If the model has symbols.
        ValueError
            If a positive energy is outside 1e-100 to 1e100.

        Examples
        --------
        >>> from rmtsym.models import Hessian
        >>> Hessian([0.08, 0.1, 1], ratio=0.5).index().round(6)
        array([0.      , 0.003012, 0.124481])
        """
        if self.free_symbols:
            raise NoClosedFormError(
                "the index has no closed form: it comes from a root of law().equation(). Give the "
                "symbols values with subs, or use lambdify."
            )
        indices = [self._case(place)._index() for place in np.ndindex(self.shape)]
        return np.reshape(indices, self.shape)[()]

    def _index(self) -> float:
        """law().cdf just below 0, from one value of the transform instead of the whole density.

        With z = R(g) + 1/g, ∫ g dz = zg − log g − ∫₀ᵍ R, and −1/π of its imaginary part is the cdf.
        At z = 0 that is stationary in g, so a double is enough for g. But its terms cancel near
        the critical energy and near ratio 1, so they are added in higher precision.
        """
        energy, ratio = map(float, self._doubles("index", *self._rules))
        kind = _KINDS[self.kind]
        if self.energy.is_zero:
            return 0.0
        if self.ratio >= kind.singular_from:  # then each negative direction of H₁ stays negative
            return 1 / (2 * ratio)
        if not 1e-100 <= energy <= 1e100:
            raise InvalidValueError(f"index needs an energy of 0 or 1e-100 to 1e100, got {energy}.")
        value = complex(self.law().stieltjes(0))
        with precision(256):
            e, phi = (arb(str(parameter.evalf(75))) for parameter in (self.energy, self.ratio))
            m = acb(value.real, abs(value.imag))
            phase = m.arg() - (1 + phi * m).arg() / phi + kind.phase(phi, e.sqrt() * m)
            return max(0.0, float(phase / arb.pi()))

    @cached_property
    def _laws(self) -> tuple[Law, Law, Law]:
        self._require_scalars("a law")
        h0 = MarchenkoPastur(self.ratio)
        h1 = sp.sqrt(self.energy) * _KINDS[self.kind].law(self.ratio)
        return h0, h1, h0 + h1

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        from scipy.linalg import eigvalsh

        h0, unit = self.h0().matrix(n, rng), _KINDS[self.kind].law(self.ratio).matrix(n, rng)
        h1 = float(self.energy) ** 0.5 * unit
        spectra = {"law": eigvalsh(h0 + h1), "h0": eigvalsh(h0), "h1": eigvalsh(h1)}
        total, roundoff = spectra["law"], n * np.finfo(float).eps
        # H₀ + √ε·unit first turns singular at the lowest eigenvalue of the pencil, −1/√ε.
        definite = spectra["h0"][0] > roundoff * spectra["h0"][-1]
        critical = eigvalsh(unit, h0)[0] ** -2 if definite else 0.0
        index = np.mean(total < -roundoff * np.abs(total).max())
        return {**spectra, "critical_energy": critical, "index": index}

    def _allowance(self, name: str, theory: float, n: int) -> float:
        if name == "index":
            return 1 / n  # one eigenvalue
        # An extreme eigenvalue stays about n^(−2/3) inside its edge, as if the ratio were smaller.
        shift = 1 + 2 * n ** (-2 / 3)
        smaller = Hessian(0, float(self.ratio) / shift, self.kind)
        return shift * smaller.critical_energy() - self.critical_energy() + 1e-12

    def _scale(self, name: str) -> float | None:
        return 0.5 if name == "index" else None  # the index of a large energy

    def _work(self, n: int) -> float:
        return 4.0 * n**3


def _angles(w: acb) -> arb:
    """−arg(1 − w²), where a real w is the limit from above."""
    return (1 - w.conjugate()).arg() - (1 + w).arg()


@cache
def _critical_energy(kind: str) -> tuple[sp.Expr, sp.Expr]:
    """For a ratio below 1: the positive and the negative energy that put an edge at 0."""
    law = Hessian(_ENERGY, _RATIO, kind).law()
    (critical,) = law.edge_crossings(_ENERGY, at={_RATIO: sp.S.Half})
    (root,) = {p.base for p in critical.atoms(sp.Pow) if not p.exp.is_Integer}
    return _tidy(critical), _tidy(critical.subs(sp.sqrt(root), -sp.sqrt(root)))


def _tidy(formula: sp.Expr) -> sp.Expr:
    """One fraction, with a·√a written as a^(3/2)."""
    powers, root = [p for p in formula.atoms(sp.Pow) if not p.exp.is_Integer], sp.Dummy()
    base = powers[0].base
    linear = formula.xreplace({p: root * base ** (p.exp - sp.Rational(3, 2)) for p in powers})
    return sp.factor(linear).xreplace({root: base ** sp.Rational(3, 2)})
