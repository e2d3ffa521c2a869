"""Random-feature ridge regression on a given data set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from rmtsym._core.arrays import generator, real_array
from rmtsym._core.errors import (
    ConvergenceError,
    InvalidTypeError,
    InvalidValueError,
    TooLargeError,
    shown,
)
from rmtsym._core.exact import integer, non_negative, positive
from rmtsym._core.model import Measurements, Model, Parameter, Rule
from rmtsym._core.sampling import MAX_SIDE
from rmtsym._core.types import Numbers, Seed
from rmtsym.activations import Activation
from rmtsym.models._regression.effective_ridge import EffectiveRidge, quotient

_MAX_ENTRIES = 10**8  # of a simulated matrix of weights or features
_CLEAR = 1e3  # a number is clear of round-off when it is so many times larger


class _Kernel(NamedTuple):
    """Φ on its range, and the targets in that basis."""

    values: np.ndarray
    vectors: np.ndarray
    targets: np.ndarray
    unreachable: float  # the squared norm of the targets outside the range
    least_ridge: float  # below this κ, the answer would depend on the round-off in Φ


@dataclass(frozen=True, eq=False, repr=False)
class FixedDataFeatures(Model):
    r"""Ridge regression on random features of your own data.

    The features are F = f(XWᵀ), where W has N rows of N(0, 1) entries, and β minimises
    ‖y − Fβ‖²/T + λ‖β‖². The errors are mean squares, averaged over W. All values of N and λ share
    one eigendecomposition.

    Parameters
    ----------
    activation : Activation
        The function f.
    X : array_like, shape (T, dimension)
        The training samples, as rows of norm about 1.
    y : array_like, shape (T,)
        Their targets.
    n_features : int, array_like or sympy.Expr
        N, the number of random features.
    ridge : float, array_like or sympy.Expr
        λ ≥ 0. A ridge of 0 is the limit from above.

    Raises
    ------
    TypeError
        If ``activation`` is not an `Activation`.
    ValueError
        If the shapes of X and y do not match, N is not a positive whole number, or λ is negative.
    TooLargeError
        If X has more than 20 000 rows.

    See Also
    --------
    RandomFeatures : The same regression on Gaussian data.

    Notes
    -----
    With Φ = ``activation.kernel(X)`` (Louart, Liao and Couillet 2018),

    .. math::

        G = (\Phi + \kappa)^{-1}, \qquad \kappa \, (N - \operatorname{tr} \Phi G) = T \lambda,
        \qquad v = \frac{y^\top G \Phi G y}{N - \operatorname{tr} \Phi G \Phi G},

        E_\text{train} = \frac{\kappa^2}{T} (y^\top G^2 y + v \operatorname{tr} \Phi G^2).

    The predictions hold when N, T and the dimension are all large.

    Examples
    --------
    >>> import numpy as np
    >>> from rmtsym.activations import relu
    >>> from rmtsym.models import FixedDataFeatures
    >>> X = np.random.default_rng(0).normal(size=(200, 50)) / 50**0.5
    >>> FixedDataFeatures(relu, X, np.sign(X[:, 0]), 100, [0, 0.1, 10]).train_error().round(3)
    array([0.252, 0.334, 0.906])
    """

    activation: Activation
    X: np.ndarray
    y: np.ndarray
    n_features: Parameter
    ridge: Parameter

    _notation: ClassVar = {"n_features": "N", "ridge": r"\lambda"}
    _rules: ClassVar[Mapping[str, Rule]] = {"n_features": positive, "ridge": non_negative}
    _predictions = _plotted = ("train_error",)
    _size = 4

    def __post_init__(self) -> None:
        if not isinstance(self.activation, Activation):
            raise InvalidTypeError(
                f"activation must be an Activation, got {shown(self.activation)}. Take one from "
                f"rmtsym.activations, or wrap a function as Activation(function)."
            )
        for name, array in zip("Xy", _samples(self.X, self.y), strict=True):
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        super().__post_init__()
        if not getattr(self.n_features, "free_symbols", None):
            counts = np.asarray(self.n_features, float)
            if (broken := counts[counts % 1 != 0]).size:
                raise InvalidValueError(f"n_features must be whole, got {broken[0]}. Round it.")

    def train_error(self) -> Numbers:
        """The mean squared error on the training samples, ‖y − Fβ‖²/T.

        Returns
        -------
        float or ndarray
            κ²(yᵀG²y + v tr ΦG²)/T, in the notation of `FixedDataFeatures`.

        Raises
        ------
        ValueError
            If the model has symbols, or every feature is 0.
        ConvergenceError
            If the eigenvalues of Φ fade into round-off, and the ridge is too small to hide that.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.activations import relu
        >>> from rmtsym.models import FixedDataFeatures
        >>> X = np.random.default_rng(0).normal(size=(200, 50)) / 50**0.5
        >>> FixedDataFeatures(relu, X, np.sign(X[:, 0]), [50, 400], 0.01).train_error().round(3)
        array([0.485, 0.005])
        """
        fit, kernel = self._fit("train_error"), self._kernel
        missed = fit.each(lambda _, lost: lost**2 @ kernel.targets**2) + kernel.unreachable
        exposure = fit.each(lambda _, lost: lost**2 @ kernel.values)
        return ((missed + self._scatter(fit, exposure)) / len(self.y))[()]

    def test_error(self, X: ArrayLike, y: ArrayLike) -> Numbers:
        r"""The mean squared error on other samples.

        Parameters
        ----------
        X : array_like, shape (samples, dimension)
            The test samples, with the columns of the training data.
        y : array_like, shape (samples,)
            Their targets, ŷ.

        Returns
        -------
        float or ndarray
            The error, in the model's shape. It is inf with no ridge and N = rank Φ.

        Raises
        ------
        ValueError
            If the shapes do not match, or the model has symbols.
        ConvergenceError
            If the eigenvalues of Φ fade into round-off, and the ridge is too small to hide that.

        Notes
        -----
        Let K be the kernel of the M test samples with the training samples, and Φ̂ their kernel with
        themselves. In the notation of `FixedDataFeatures`, the error is

        .. math::

            \frac{1}{M} \left( \|\hat y - K G y\|^2 + v \operatorname{tr}
            \big[ \hat\Phi - K (G + \kappa G^2) K^\top \big] \right).

        Louart, Liao and Couillet (2018) state it as a conjecture.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.activations import relu
        >>> from rmtsym.models import FixedDataFeatures
        >>> X, new = np.random.default_rng(0).normal(size=(2, 200, 50)) / 50**0.5
        >>> model = FixedDataFeatures(relu, X, np.sign(X[:, 0]), [50, 400], ridge=0.01)
        >>> model.test_error(new, np.sign(new[:, 0])).round(3)
        array([0.895, 0.867])
        """
        X, y = self._test_samples(X, y)
        fit, kernel = self._fit("test_error"), self._kernel
        cross = self.activation.kernel(X, self.X) @ kernel.vectors
        dual = cross * (kernel.targets / kernel.values)
        missed = fit.each(lambda kept, _: ((y - kept @ dual.T) ** 2).sum(axis=1), width=len(y))

        # tr Φ̂ has a part along each eigenvector of Φ, and a rest that the training set never saw.
        norms = (X**2).sum(axis=1)
        trace = self.activation.kernel_formula(norms, norms, norms).sum()
        seen = (cross / kernel.values * cross).sum(axis=0)
        unseen = trace - seen.sum()
        unseen *= unseen > np.finfo(float).eps * len(self.y) * trace
        exposure = fit.each(lambda _, lost: lost**2 @ seen) + unseen
        return ((missed + self._scatter(fit, exposure)) / len(y))[()]

    def simulate(
        self, n: int = 1, rng: Seed = None, *, test: tuple[ArrayLike, ArrayLike] | None = None
    ) -> Measurements:
        """Run the real regression, and average its errors over draws of the weights.

        Parameters
        ----------
        n : int, default 1
            The number of draws, as the data fix the sizes. One draw serves all ridges.
        rng : int or numpy.random.Generator, optional
            The seed or generator. By default the draw is fresh.
        test : tuple of array_like, optional
            A pair ``(X, y)`` on which to measure the test error too.

        Returns
        -------
        dict
            "train_error", and with ``test`` also "test_error", each in the model's shape.

        Raises
        ------
        ValueError
            If the model has symbols, or the shapes in ``test`` do not match.
        TooLargeError
            If the weights or the features have more than 10⁸ entries.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.activations import relu
        >>> from rmtsym.models import FixedDataFeatures
        >>> X = np.random.default_rng(0).normal(size=(200, 50)) / 50**0.5
        >>> model = FixedDataFeatures(relu, X, np.sign(X[:, 0]), 100, ridge=0.1)
        >>> print(f"{model.simulate(10, rng=0)['train_error']:.2f} {model.train_error():.2f}")
        0.32 0.33
        """
        n, rng = integer(n, "n", least=1), generator(rng)
        counts, ridges = self._doubles("simulate", "n_features", "ridge")
        sets = {"train_error": (self.X, self.y)}
        if test is not None:
            if not isinstance(test, tuple | list) or len(test) != 2:
                raise InvalidTypeError(f"test must be a pair (X, y), got {shown(test)}.")
            sets["test_error"] = self._test_samples(*test)
        if (entries := counts.max() * max(max(X.shape) for X, _ in sets.values())) > _MAX_ENTRIES:
            raise TooLargeError(
                f"n_features = {counts.max():.0f} needs a matrix of {entries:.3g} entries, and the "
                f"limit for a simulation is {_MAX_ENTRIES:.0e}. The predictions have no such limit."
            )
        errors = np.zeros((*self.shape, len(sets)))
        for count in np.unique(counts):
            here = counts == count
            for _ in range(n):
                weights = rng.standard_normal((self.X.shape[1], int(count)))
                features = [(self.activation(X @ weights), y) for X, y in sets.values()]
                errors[here] += _ridge_path(features, ridges[here]) / n
        return {name: errors[..., k][()] for k, name in enumerate(sets)}

    @cached_property
    def _kernel(self) -> _Kernel:
        values, vectors = np.linalg.eigh(self.activation.kernel(self.X))
        if values[-1] <= 0:
            raise InvalidValueError(
                f"every feature that {self.activation} makes of X is 0, so nothing can be fitted. "
                f"Check the scale of X: its rows should have norms of about 1."
            )
        roundoff = 4 * len(values) ** 0.5 * np.finfo(float).eps * values[-1]
        real, targets = values > roundoff, self.y @ vectors
        # Eigenvalues that are dropped are surely zeros if a wide gap lies above them.
        least_ridge = _CLEAR * roundoff * (values[real][0] < _CLEAR * roundoff)
        unreachable = (targets[~real] ** 2).sum()
        return _Kernel(values[real], vectors[:, real], targets[real], unreachable, least_ridge)

    def _fit(self, method: str) -> EffectiveRidge:
        counts, ridges = self._doubles(method, "n_features", "ridge")
        values, least = self._kernel.values, self._kernel.least_ridge
        weights = np.full(len(values), 1 / len(values))
        with np.errstate(over="ignore"):  # EffectiveRidge reports it
            ridge = ridges / counts * len(self.y)
        fit = EffectiveRidge(values, weights, len(values) / counts, ridge)
        if (unsure := fit.kappa < least).any():
            raise ConvergenceError(
                f"the eigenvalues of the kernel fade into round-off, and ridge = "
                f"{ridges[unsure][0]:.3g} is too small to hide that. Pass a ridge of at least "
                f"{2 * least * counts.max() / len(self.y):.1g}."
            )
        return fit

    def _scatter(self, fit: EffectiveRidge, exposure: np.ndarray) -> np.ndarray:
        """v · exposure: the variance of the predictions from one draw of W to the next."""
        kernel = self._kernel
        norm = fit.each(lambda kept, _: kept**2 @ (kernel.targets**2 / kernel.values))
        return quotient(norm * exposure, np.asarray(self.n_features, float) * fit.slope)

    def _test_samples(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        X, y = _samples(X, y)
        if X.shape[1] != self.X.shape[1]:
            raise InvalidValueError(
                f"X must have the {self.X.shape[1]} columns of the training data, got the shape "
                f"{X.shape}. Pass one row for each sample."
            )
        return X, y

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        return self.simulate(n, rng)

    def _allowance(self, name: str, theory: float, n: int) -> float:
        # More draws do not lessen the effect of finite size. It is set by N − tr ΦGΦG.
        spare = float(self.n_features) * float(self._fit(name).slope)
        return self._bias * theory / max(spare, 1) + 1e-12 * np.mean(self.y**2)

    def _work(self, n: int) -> float:
        return n * len(self.y) ** 2 * (len(self.y) + float(self.n_features))

    def _sweep(self) -> Self:
        return replace(self, ridge=(float(self.ridge) or 0.01) * np.logspace(-2, 2, 100))

    def _case(self, index: tuple[int, ...]) -> Self:
        case = super()._case(index)
        vars(case)["_kernel"] = self._kernel
        return case


def _samples(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Checked copies of some samples and their targets."""
    X, y = real_array(X, "X"), real_array(y, "y")
    if X.ndim != 2 or not X.size:
        raise InvalidValueError(
            f"X must be a matrix with one row for each sample, got the shape {X.shape}."
        )
    if y.shape not in ((len(X),), (len(X), 1)):
        raise InvalidValueError(
            f"y must have one number for each of the {len(X)} rows of X, got the shape {y.shape}. "
            f"If the samples are the columns of X, pass X.T."
        )
    for name, size in ("X", np.abs(X).max()), ("y", np.abs(y).max()):
        if size and not 1e-50 <= size <= 1e50:
            raise InvalidValueError(
                f"the largest entry of {name} must be 1e-50 to 1e50 in size, got {size:.3g}. "
                f"Rescale {name}."
            )
    if len(X) > MAX_SIDE:
        raise TooLargeError(f"X has {len(X)} rows, and the limit is {MAX_SIDE}. Pass a subset.")
    return X.copy(), y.flatten()


def _ridge_path(sets: Sequence[tuple[np.ndarray, np.ndarray]], ridges: np.ndarray) -> np.ndarray:
    """For each ridge, the errors on each set of features and targets of the fit to the first."""
    features, targets = sets[0]
    penalties = len(targets) * ridges[:, None]
    if len(features) >= features.shape[1] and penalties.min() > 1e-10 * (features**2).sum():
        # The normal equations are several times faster, and here well enough conditioned.
        squares, vectors = np.linalg.eigh(features.T @ features)
        betas = (targets @ features @ vectors / (squares + penalties)) @ vectors.T
    else:
        left, singular, right = np.linalg.svd(features, full_matrices=False)
        real = singular > max(features.shape) * np.finfo(float).eps * singular[0]
        gains = singular[real] / (singular[real] ** 2 + penalties)
        betas = (gains * (targets @ left[:, real])) @ right[real]
    return np.transpose([((y - betas @ F.T) ** 2).mean(axis=1) for F, y in sets])
