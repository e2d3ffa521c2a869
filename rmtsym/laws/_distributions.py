"""Laws from a density or a distribution of the user's."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import exact, symbol, without_floats, without_randomness
from rmtsym._core.types import Function, Scalar, ScipyDistribution
from rmtsym._nodes.density import FormulaDensity, SampledDensity, ends
from rmtsym._nodes.leaves import Atomic
from rmtsym._nodes.node import Z
from rmtsym._numerics.density import given
from rmtsym.laws._callables import OnArrays, name_of
from rmtsym.laws._law import Law

_MAX_ATOMS = 100_000


def from_density(
    density: Function, x: sp.Symbol | None = None, support: tuple[Scalar, Scalar] | None = None
) -> Law:
    """The law of a matrix whose eigenvalues have a given density.

    The density may have kinks, jumps, gaps and integrable poles, and its tails may be of any kind.
    The law is solved in double precision: it has no ``dps=`` and no `~Law.equation`.

    Parameters
    ----------
    density : sympy.Expr or callable
        A formula in ``x``, whose moments are then exact where sympy can integrate them. Its other
        symbols are parameters. Or a function of a number or of an array.
    x : sympy.Symbol, optional
        The variable of the formula, if that has more than one symbol.
    support : tuple, optional
        The ends (low, high), which may be infinite. The default is the whole line.

    Returns
    -------
    Law
        Its matrix is diagonal, with the quantiles at (k + ½)/n.

    Raises
    ------
    ValueError
        If the density is negative or undefined on the support, or does not integrate to 1.

    See Also
    --------
    from_distribution : The same for a distribution of scipy.stats.

    Examples
    --------
    >>> import numpy as np, sympy as sp, rmtsym as rmt
    >>> x = sp.Symbol("x")
    >>> law = rmt.from_density(3 * x**2, x, (0, 1))
    >>> (law @ rmt.MarchenkoPastur(0.5)).moment(2)
    141/160
    >>> print(f"{rmt.from_density(lambda x: np.exp(-x), support=(0, np.inf)).median():.9f}")
    0.693147181
    """
    if support is None and isinstance(x, tuple | list | sp.Interval):
        x, support = None, x
    low, high = _support(support)
    if isinstance(density, sp.Lambda) and len(density.variables) == 1:
        density, x = density.expr, density.variables[0]
    if callable(density) and not isinstance(density, sp.Expr):
        if x is not None or low.free_symbols or high.free_symbols:
            raise InvalidTypeError(
                f"a density that is a function takes no symbols, got x = {shown(x)} and the "
                f"support ({low}, {high}). Write from_density(function, support=(0, 1))."
            )
        panels = given.fitted(OnArrays(density, "density"), *ends(low, high), "density")
        source = f"from_density({name_of(density)}, support=({low}, {high}))"
        return Law._of(SampledDensity.of(panels, source))
    formula = _formula(density)
    if x is None and len(formula.free_symbols) > 1:
        raise InvalidValueError(
            f"density has several symbols, got {formula}. Pass its variable as x."
        )
    x = symbol(x, "x") if x is not None else next(iter(formula.free_symbols), Z)
    if sp.Tuple(low, high).has(x):
        raise InvalidValueError(f"support must not depend on {x}, got ({low}, {high}).")
    return Law._of(FormulaDensity.checked(formula.xreplace({x: Z}), low, high))


def _formula(density: Any) -> sp.Expr:
    if not isinstance(density, sp.Expr | int | float) or isinstance(density, bool):
        raise InvalidTypeError(
            f"density must be a sympy expression or a function, got {shown(density)}. For a "
            f"distribution of scipy.stats use from_distribution, and for eigenvalues Atoms."
        )
    formula = without_floats(without_randomness(sp.S(density), "density"))
    if formula.has(sp.DiracDelta):
        raise InvalidValueError(
            f"density must be a function, got {formula}. For a point mass, use Atoms and Mixture."
        )
    return formula


def _support(support: Any) -> tuple[sp.Expr, sp.Expr]:
    if support is None:
        return -sp.oo, sp.oo
    pair = support.args[:2] if isinstance(support, sp.Interval) else support
    if isinstance(pair, str) or not np.iterable(pair) or len(pair := [*pair]) != 2:
        raise InvalidTypeError(f"support must be a pair (low, high), got {shown(support)}.")
    low, high = (sp.S(end) if end in (-np.inf, np.inf) else exact(end, "support") for end in pair)
    if low == high or (high - low).is_extended_positive is False:
        raise InvalidValueError(
            f"support must be (low, high) with low below high, got {shown(support)}."
        )
    return low, high


def from_distribution(distribution: ScipyDistribution) -> Law:
    """The law of a matrix whose eigenvalues have a distribution of scipy.stats.

    Parameters
    ----------
    distribution : object
        A frozen distribution such as ``scipy.stats.pareto(3)``, or an instance of one of the newer
        classes, such as ``scipy.stats.Normal()``. A discrete one must have a finite support, and
        becomes `Atoms`.

    Returns
    -------
    Law
        See `from_density`. Its moments are floats.

    Raises
    ------
    TypeError
        If it is no distribution on the line, or lacks its parameters.
    ValueError
        If its parameters are invalid or are arrays, or it has infinitely many atoms.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> from scipy import stats
    >>> law = rmt.from_distribution(stats.pareto(3)) @ rmt.MarchenkoPastur(0.5)
    >>> print(f"{law.pdf(1):.9f}", law.moment(3))
    0.364868454 oo
    >>> rmt.from_distribution(stats.binom(2, 0.5))
    Atoms([0, 1, 2], [1/4, 1/2, 1/4])
    """
    low, high = _ends(distribution)
    if _is_discrete(distribution):
        return _atoms(distribution, low, high)
    with np.errstate(all="ignore"):
        inverse_cdf = getattr(distribution, "ppf", None) or distribution.icdf
        quantiles = np.asarray(inverse_cdf(given.LEVELS), dtype=float)
    exact_ends = (sp.S(end) if np.isinf(end) else sp.Rational(end) for end in (low, high))
    name = _described(distribution)
    density = OnArrays(distribution.pdf, "the pdf")
    panels = given.fitted(density, *ends(*exact_ends), f"the pdf of {name}", quantiles)
    return Law._of(SampledDensity.of(panels, f"from_distribution({name})"))


def is_distribution(value: Any) -> bool:
    """Whether something has the methods of a distribution of scipy.stats."""
    wanted = ("support",), ("pdf", "pmf"), ("ppf", "icdf")
    return all(any(hasattr(value, name) for name in names) for names in wanted)


def _ends(distribution: Any) -> tuple[float, float]:
    if isinstance(distribution, type | Law) or not is_distribution(distribution):
        raise InvalidTypeError(
            f"distribution must be one of scipy.stats with its parameters, such as "
            f"scipy.stats.pareto(3), got {shown(distribution)}. For a formula or a function use "
            f"from_density, and for eigenvalues Atoms."
        )
    if getattr(distribution, "numargs", 0):
        raise InvalidTypeError(
            f"distribution lacks its parameters, got {distribution.name}. Call it with them, as in "
            f"scipy.stats.{distribution.name}({distribution.shapes})."
        )
    with np.errstate(all="ignore"):
        support = np.asarray(distribution.support(), dtype=float)
    if support.size != 2 or np.isnan(support).any():
        raise InvalidValueError(
            f"distribution must have one valid number for each parameter, got "
            f"{_described(distribution)}, whose support is {shown(support)}. Check them."
        )
    return float(support.flat[0]), float(support.flat[1])


def _is_discrete(distribution: Any) -> bool:
    """The newer classes have both a pdf and a pmf. A discrete one's pdf is infinite at an atom."""
    if not hasattr(distribution, "icdf"):
        return not hasattr(getattr(distribution, "dist", distribution), "pdf")
    median = distribution.median()
    with np.errstate(all="ignore"):
        return bool(np.isinf(distribution.pdf(median)) and distribution.pmf(median) > 0)


def _atoms(distribution: Any, low: float, high: float) -> Law:
    family = getattr(distribution, "dist", distribution)
    if hasattr(family, "xk"):  # one that was given by its values
        values, masses = family.xk + (low - family.xk[0]), family.pk
    elif high - low < _MAX_ATOMS:
        values = low + np.arange(round(high - low) + 1)
        masses = distribution.pmf(values)
    else:
        raise (InvalidValueError if np.isinf(high - low) else TooLargeError)(
            f"a discrete distribution must have at most {_MAX_ATOMS} values, got "
            f"{_described(distribution)} on ({low:g}, {high:g}). Cut its tail off, and pass the "
            f"rest as Atoms(values, weights)."
        )
    weights = [exact(mass, "a probability") for mass in masses]
    total, points = sp.Add(*weights), [exact(value, "a value") for value in values]
    return Law._of(Atomic.checked(points, [weight / total for weight in weights]))


def _described(distribution: Any) -> str:
    if not hasattr(distribution, "dist"):
        return getattr(distribution, "name", None) or " ".join(str(distribution).split())
    keywords = (f"{key}={shown(value)}" for key, value in distribution.kwds.items())
    return f"{distribution.dist.name}({', '.join([*map(shown, distribution.args), *keywords])})"
