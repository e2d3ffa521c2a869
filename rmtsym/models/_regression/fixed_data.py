"""Random-feature ridge regression on a given data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from rmtsym._core.arrays import generator, real_array
from rmtsym._core.errors import (
    ConvergenceError,
    InvalidTypeError,
    InvalidValueError,
    TooLargeError,
    shown,
)
from rmtsym._core.exact import integer, non_negative, positive
from rmtsym._core.model import Model, Parameter, Rule
from rmtsym._core.sampling import MAX_SIDE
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
    """Ridge regression on random features of your own data (Louart, Liao and Couillet, 2018).

    X has T rows, each of norm about 1, and y has their targets. The features are F = f(XWᵀ), where
    W has N = ``n_features`` rows of N(0, 1) entries, and β minimises ‖y − Fβ‖²/T + ridge·‖β‖².
    The errors are mean squares, averaged over W. With the kernel Φ of the activation,

        G = (Φ + κ)⁻¹,    κ·(N − tr ΦG) = T·ridge,    v = yᵀGΦGy / (N − tr ΦGΦG),
        train error = κ² (yᵀG²y + v tr ΦG²) / T.

    They hold when N, T and the dimension are all large. ``n_features`` and ``ridge`` may be arrays,
    and all their values share one eigendecomposition of Φ. A ridge of 0 means the limit.

    >>> from rmtsym.activations import relu
    >>> X = np.random.default_rng(0).normal(size=(200, 50)) / 50**0.5
    >>> FixedDataFeatures(relu, X, np.sign(X[:, 0]), 100, [0, 0.1, 10]).train_error().round(3)
    array([0.252, 0.334, 0.906])
    """

    activation: Activation
    X: Any
    y: Any
    n_features: Parameter
    ridge: Parameter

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

    def train_error(self) -> Any:
        """‖y − Fβ‖²/T."""
        fit, kernel = self._fit("train_error"), self._kernel
        missed = fit.each(lambda _, lost: lost**2 @ kernel.targets**2) + kernel.unreachable
        exposure = fit.each(lambda _, lost: lost**2 @ kernel.values)
        return ((missed + self._scatter(fit, exposure)) / len(self.y))[()]

    def test_error(self, X: Any, y: Any) -> Any:
        """The mean squared error on other samples, with the targets ŷ.

        If K is their kernel with the training samples, and Φ̂ with themselves, it is

            (‖ŷ − KGy‖² + v (tr Φ̂ − tr K(G + κG²)Kᵀ)) / len(ŷ).

        Its authors state it as a conjecture. It is inf with no ridge and N = rank Φ.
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

    def simulate(self, n: int = 1, rng: Any = None, *, test: Any = None) -> dict[str, Any]:
        """The errors of the real regression, averaged over n draws of the weights.

        The sizes are those of the data, so n is a number of draws here. One draw serves all
        ridges. With ``test=(X, y)`` the test error is measured too.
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
