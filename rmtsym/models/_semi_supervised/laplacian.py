"""Semi-supervised learning by Laplacian regularisation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import sympy as sp

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError, shown
from rmtsym._core.exact import exact
from rmtsym._core.model import Model, Parameter, Rule
from rmtsym._core.types import Result
from rmtsym.activations import GaussianMixture
from rmtsym.models._clustering import graph
from rmtsym.models._clustering.kernels import as_kernel
from rmtsym.models._semi_supervised.base import (
    Scores,
    Trial,
    counts_in,
    draw,
    moderate,
    require_two_classes,
    sign_accuracy,
)


class _Contrast(NamedTuple):
    """All that the scores see of two classes."""

    distance: Any  # ‖Δμ‖²
    trace: Any  # tr ΔC/√p
    shape: Any  # tr ΔC²/p
    along: Any  # ΔμᵀCₖΔμ
    products: Any  # tr CₖCₐ/p
    sizes: Any  # tr Cₖ/p
    shares: Any
    label_shares: Any


@dataclass(frozen=True, eq=False, repr=False)
class LaplacianRegularization(Model):
    r"""The scores that Laplacian regularisation gives two Gaussian classes.

    In ``simulate(n)``, n is the dimension: the mixture's, or a multiple of it if the two traces are
    equal.

    Parameters
    ----------
    kernel : sympy.Expr or sympy.Lambda
        f, as an expression in one symbol, or a Lambda that may have parameters. It needs
        f(τ) > 0 and f′(τ) ≠ 0 at the mean squared distance τ.
    mixture : GaussianMixture
        Two classes in dimension p, whose means differ by order 1 and traces by order √p.
    labelled : float, array_like or sympy.Expr
        cₗ > 0, the number of labelled samples over the dimension p.
    unlabelled : float, array_like or sympy.Expr
        cᵤ > 0, the number of unlabelled samples over p.
    beta : float, array_like or sympy.Expr, default 0
        β in the exponent α = −1 + β/√p. It moves the scores of both classes alike.
    label_shares : pair of float, optional
        The classes' shares or numbers among the labelled samples, if not those of the mixture.

    Raises
    ------
    TypeError
        If ``kernel`` is not a sympy expression, or ``mixture`` is not a `GaussianMixture`.
    ValueError
        If the kernel or the mixture is not as above, or a number of samples or a share is not
        positive.

    See Also
    --------
    rmtsym.estimators.LaplacianClassifier : The method itself, for your data.

    Notes
    -----
    The scores φ minimise (Mai and Couillet 2018)

    .. math::

        \sum_{i, j} K_{ij} \, (d_i^\alpha \varphi_i - d_j^\alpha \varphi_j)^2, \qquad
        K_{ij} = f(\|x_i - x_j\|^2 / p), \qquad d = K 1.

    They are held at −1/nₗ₁ and 1/nₗ₂ on the nₗ₁ and nₗ₂ labelled samples of the two classes. Other
    labels or exponents meet `label_bias` or `trace_bias`. Errors are of order 1/√p.

    Examples
    --------
    >>> import sympy as sp
    >>> import rmtsym as rmt
    >>> from rmtsym.models import LaplacianRegularization
    >>> mixture = rmt.GaussianMixture([[0] * 100, [0.3] * 100], [1, 1])
    >>> kernel = sp.exp(-sp.Symbol("u") / 2)
    >>> LaplacianRegularization(kernel, mixture, 0.2, unlabelled=[0.3, 30]).accuracy().round(4)
    array([0.7983, 0.7983])
    """

    kernel: sp.Expr | sp.Lambda
    mixture: GaussianMixture
    labelled: Parameter
    unlabelled: Parameter
    beta: Parameter = 0
    label_shares: Sequence[float] | None = None

    _notation: ClassVar = {"labelled": "c_l", "unlabelled": "c_u", "beta": r"\beta"}
    _rules: ClassVar[Mapping[str, Rule]] = {
        "labelled": moderate,
        "unlabelled": moderate,
        "beta": exact,
    }
    _plotted = ("accuracy",)

    def __post_init__(self) -> None:
        object.__setattr__(self, "kernel", as_kernel(self.kernel))
        require_two_classes(self.mixture)
        if self.label_shares is not None:
            shares = real_array(self.label_shares, "label_shares")
            if shares.shape != (2,) or shares.min() <= 0:
                raise InvalidValueError(
                    f"label_shares must be two positive numbers, got {shown(self.label_shares)}. "
                    f"A class without labels could never be predicted."
                )
            object.__setattr__(self, "label_shares", tuple(shares.tolist()))
        super().__post_init__()
        self._terms  # noqa: B018 (it checks the kernel)

    def scores(self) -> Scores:
        r"""The Gaussian law of an unlabelled sample's score n·p·φ, in each of the two classes.

        Returns
        -------
        Scores
            A named tuple of the ``means`` (m₁, m₂) and the ``variances`` (σ₁², σ₂²).

        Notes
        -----
        With r = f′/f and q = f″/f − r² at τ, Δt = tr ΔC/√p, and nₗ labels among n samples:

        .. math::

            \Delta &= -2 r \|\Delta\mu\|^2 + q \, \Delta t^2
            + 2 \frac{f''}{f} \frac{\operatorname{tr} \Delta C^2}{p}, \\
            m_1 &= -\frac{n_{l2}}{n_l} \Delta + \beta \frac{n}{n_l} r \, \Delta t,
            \qquad m_2 = m_1 + \Delta, \\
            \sigma_k^2 &= 2 q^2 \Delta t^2 \frac{\operatorname{tr} C_k^2}{p}
            + 4 r^2 \Big( \Delta\mu^\top C_k \Delta\mu + \frac{\operatorname{tr} C_k C_1}{n_{l1}}
            + \frac{\operatorname{tr} C_k C_2}{n_{l2}} \Big).

        Examples
        --------
        >>> import numpy as np
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LaplacianRegularization
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.3] * 100], [1, 1])
        >>> kernel = sp.exp(-sp.Symbol("u") / 2)
        >>> means, variances = LaplacianRegularization(kernel, mixture, 0.2, 2).scores()
        >>> np.round(means, 3), np.round(variances, 3)
        (array([-4.5,  4.5]), array([29., 29.]))
        """
        c, r, curvature, labelled, unlabelled, beta = self._terms
        q = curvature - r**2
        gap = -2 * r * c.distance + q * c.trace**2 + 2 * curvature * c.shape
        shift = beta * (1 + unlabelled / labelled) * r * c.trace

        def variance(k: int) -> Any:
            of_labels = (c.products[k] / c.label_shares).sum() / labelled
            return 2 * (q * c.trace) ** 2 * c.products[k, k] + 4 * r**2 * (c.along[k] + of_labels)

        means = shift - c.label_shares[1] * gap, shift + c.label_shares[0] * gap
        return Scores(means, (variance(0), variance(1)))

    def accuracy(self) -> Result:
        """The fraction of the unlabelled samples whose score has the right sign.

        It is above 1/2 for balanced classes and β = 0 if f′ < 0 and f″f ≥ f′². At β = 0 the number
        of unlabelled samples enters only through τ, so they do not help.

        Returns
        -------
        float, ndarray or sympy.Expr
            The probability that the Gaussian `scores` are negative in the first class and positive
            in the second, weighted by the classes' shares.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LaplacianRegularization
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.3] * 100], [1, 1])
        >>> kernel = sp.exp(-sp.Symbol("u") / 2)
        >>> LaplacianRegularization(kernel, mixture, [0.2, 2], unlabelled=2).accuracy().round(4)
        array([0.7983, 0.9126])
        """
        return sign_accuracy(self.scores(), self.mixture.shares)

    def label_bias(self) -> Result:
        """The value to which every score tends if the labels are ∓1, and not balanced.

        Unless it is 0, the class with more labels then takes all the unlabelled samples.

        Returns
        -------
        float, ndarray or sympy.Expr
            (nₗ₂ − nₗ₁)/nₗ, for nₗ₁ and nₗ₂ labels of the two classes and nₗ in all.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LaplacianRegularization
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.3] * 100], [1, 1])
        >>> kernel = sp.exp(-sp.Symbol("u") / 2)
        >>> print(LaplacianRegularization(kernel, mixture, 1, 2, label_shares=[1, 3]).label_bias())
        0.5
        """
        c, r, *_ = self._terms
        return c.label_shares[1] - c.label_shares[0] + 0 * r

    def trace_bias(self) -> Result:
        """The shift that unequal traces give every score if the exponent α is not near −1.

        With a fixed α, every nₗ·√p·φ tends to 1 + α times this value.

        Returns
        -------
        float, ndarray or sympy.Expr
            Δt·f′/f at τ, where Δt = tr (C₂ − C₁)/√p.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LaplacianRegularization
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.3] * 100], [1, 1.2])
        >>> model = LaplacianRegularization(sp.exp(-sp.Symbol("u") / 2), mixture, 0.2, 2)
        >>> print(model.trace_bias().round(6))
        -1.0
        """
        c, r, *_ = self._terms
        return r * c.trace

    @cached_property
    def _contrast(self) -> _Contrast:
        (first, second), C, p = self.mixture.means, self.mixture.covariances, self._size
        step, flat = second - first, C.reshape(2, -1)
        difference = C[1] - C[0]
        labels = np.array(self.label_shares or self.mixture.shares)
        return _Contrast(
            step @ step,
            np.trace(difference) / np.sqrt(p),
            np.vdot(difference, difference) / p,
            C @ step @ step,
            flat @ flat.T / p,
            np.trace(C, axis1=1, axis2=2) / p,
            self.mixture.shares,
            labels / labels.sum(),
        )

    @cached_property
    def _terms(self) -> tuple[Any, ...]:
        """The contrast, f′/f, f″/f and the parameters: all exact, or all doubles."""
        c, parameters = self._contrast, [self.labelled, self.unlabelled, self.beta]
        if self.free_symbols:
            c = _Contrast(*(np.frompyfunc(exact, 2, 1)(v, "mixture") for v in c))
        else:
            parameters = self._doubles("scores", *self._rules)
        weight = parameters[0] / (parameters[0] + parameters[1])
        tau = 2 * (c.shares @ c.sizes + weight * ((c.label_shares - c.shares) @ c.sizes))
        if self.free_symbols:
            f, slope, curvature = (graph.derivative(self.kernel, k, tau) for k in range(3))
            unfit = f.is_nonpositive or slope.is_zero or curvature is sp.nan
        else:
            f, slope, curvature = graph.taylor(self.kernel, tau)
            unfit = graph.turns(self.kernel, tau, self._size).any()
        if unfit:
            raise InvalidValueError(
                f"kernel must be positive, smooth and sloping at the mean squared distance "
                f"τ = {tau}, but {self.kernel.expr} does not. Pass one such as exp(-u/2)."
            )
        return c, slope / f, curvature / f, *parameters

    @property
    def _size(self) -> int:  # type: ignore[override]
        return self.mixture.means.shape[1]

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        c, _, _, labelled, unlabelled, beta = self._terms
        if n != self._size and self._traces_differ:
            raise InvalidValueError(
                f"n is the dimension, and must be the mixture's {self._size} if the traces differ, "
                f"got {n}. Build the mixture in the dimension that you want."
            )
        counts = counts_in(n, labelled * c.label_shares, unlabelled * c.shares)
        trial = Trial.of(self.kernel, draw(self.mixture, n, counts, rng), counts)
        exponent, balanced = -1 + beta / np.sqrt(n), trial.balanced_labels
        scores, signs, standard = trial.laplacian(
            [balanced, trial.labels, balanced], [exponent, -1, 0]
        )
        classes = trial.by_class(counts.sum() * n * scores)
        return {
            "accuracy": trial.accuracy(scores),
            "label_bias": signs.mean(),
            "trace_bias": standard.mean() * counts[0].sum() * np.sqrt(n),
            **_summary([v.mean() for v in classes], [v.var(ddof=1) for v in classes]),
        }

    def _theory(self) -> dict[str, Any]:
        names = "accuracy", "label_bias", "trace_bias"
        return {name: getattr(self, name)() for name in names} | _summary(*self.scores())

    def _allowance(self, name: str, theory: float, n: int) -> float:
        # Unequal traces move the midpoint and the variances most.
        c, spread = self._contrast, np.sqrt(np.mean(self.scores().variances))
        growth = 1 + 1.5 * abs(c.trace) / (c.shares @ c.sizes)
        scales = {
            "accuracy": 0.3,
            "label_bias": 0.1,
            "trace_bias": spread,
            "separation": spread,
            "midpoint": spread * growth,
        }
        return scales.get(name, theory * growth) / np.sqrt(n)

    def _scale(self, name: str) -> float:
        return (
            1.0 if name in ("accuracy", "label_bias") else np.mean(self.scores().variances) ** 0.5
        )

    def _work(self, n: int) -> float:
        if n != self._size and self._traces_differ:
            return np.inf
        return (n * float(self.labelled + self.unlabelled)) ** 2 * n

    @property
    def _traces_differ(self) -> bool:
        sizes = self._contrast.sizes
        return bool(np.ptp(sizes) > 1e-12 * sizes.max())

    def _sweep(self) -> Self:
        return replace(self, labelled=float(self.labelled) * np.geomspace(1 / 4, 4, 100))


def _summary(means: Any, variances: Any) -> dict[str, Any]:
    """Finite size moves both means alike, so their difference is checked apart from their sum."""
    return {
        "separation": means[1] - means[0],
        "midpoint": (means[0] + means[1]) / 2,
        "variance 0": variances[0],
        "variance 1": variances[1],
    }
