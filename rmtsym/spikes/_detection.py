"""Which principal components are signal."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from rmtsym._core.errors import InvalidValueError, shown
from rmtsym._core.exact import exact, integer
from rmtsym._core.tables import html_table
from rmtsym.laws import Law, MarchenkoPastur
from rmtsym.spikes._components import observed, signal
from rmtsym.spikes._components.counting import LEAST_BULK, ByIndependence, ByLevel, ByShare
from rmtsym.spikes._components.noise import Explanation, explain
from rmtsym.spikes._components.observed import COLUMNS, ROWS, Observed

if TYPE_CHECKING:
    import pandas  # type: ignore[import-untyped]

_MODELS = {
    "white": "white noise",
    "columns": "noise with a variance for each column",
    "correlated": "noise with dependent rows or columns",
    "counts": "counts with a scale for each row and column",
}
_SHOWN = 10

_MOST_AXES = 3  # single columns that pass for the spikes of a diagonal covariance


@dataclass(frozen=True, eq=False, repr=False)
class Detection:
    """What `detect` found. It prints as a table, and `rmtsym.plot` draws it.

    Unless the noise is white, the eigenvalues, the threshold, the strengths and the overlaps are
    those of the whitened data, in units that keep the mean variance of the noise.

    Parameters
    ----------
    count : int
        The number of components that are signal.
    noise_variance : float
        That of one entry of X, on average.
    p_values : ndarray
        One for each component counted, given those before it.
    strengths : ndarray
        θ, where the true variance along the component is noise_variance·(1 + θ).
    overlaps : ndarray
        The expected squared cosine between each component and its true direction.
    components : ndarray
        Orthonormal rows, with a 0 for each constant column. It has no columns if only
        eigenvalues were given.
    eigenvalues : ndarray
        Those of the sample covariance that are not 0, largest first.
    threshold : float
        What the first eigenvalue that was not counted had to exceed.
    alpha : float
        The level of the test.
    samples : int
        The degrees of freedom, which are one fewer than the rows.
    features : int
        The number of columns that are not constant.
    bulk_fits : bool
        Whether the other eigenvalues follow Marchenko and Pastur's law.
    doubts : tuple of str
        Each reason not to trust the count.
    noise : {"white", "columns", "correlated", "counts"}
        The model of the noise that the count rests on.

    Other Parameters
    ----------------
    _factors, _mean, _labels : object
        Private state, which `detect` fills in. Do not call this class directly.

    Examples
    --------
    >>> import numpy as np, rmtsym as rmt
    >>> X = np.random.default_rng(0).standard_normal((400, 40))
    >>> X[:, 0] *= 3
    >>> found = rmt.spikes.detect(X, noise="white")
    >>> found.count, found.trusted, round(found.noise_variance, 1)
    (1, True, 1.0)
    """

    count: int
    noise_variance: float
    p_values: np.ndarray
    strengths: np.ndarray
    overlaps: np.ndarray
    components: np.ndarray
    eigenvalues: np.ndarray
    threshold: float
    alpha: float
    samples: int
    features: int
    bulk_fits: bool
    doubts: tuple[str, ...]
    noise: str = "white"
    _factors: signal.Factors | None = None
    _mean: np.ndarray | None = None
    _labels: tuple[type[pandas.DataFrame], pandas.Index, pandas.Index] | None = None

    @property
    def trusted(self) -> bool:
        """Whether the noise looks as the test assumes."""
        return not self.doubts

    @property
    def columns(self) -> pandas.Index | None:
        """The labels of the columns of `components` if a DataFrame was given, or else None."""
        return self._labels[2] if self._labels else None

    def bulk(self) -> Law:
        """The law that the eigenvalues which were not counted would have, for white noise.

        Returns
        -------
        Law
            It includes the zeros of data with more columns than rows, which `eigenvalues` omits.

        Raises
        ------
        ValueError
            If every eigenvalue was counted as signal.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> X = np.random.default_rng(0).standard_normal((400, 40))
        >>> X[:, 0] *= 3
        >>> found = rmt.spikes.detect(X, noise="white")
        >>> found.bulk().edges().round(1)
        array([[0.5, 1.7]])
        """
        samples, features = self.samples - self.count, self.features - self.count
        if self.count == len(self.eigenvalues):
            raise InvalidValueError(
                f"there is no bulk, as all {self.count} eigenvalues are signal."
            )
        mean = self.eigenvalues[self.count :].sum() / features
        return MarchenkoPastur(sp.Rational(features, samples), mean)

    def loadings(self) -> np.ndarray | pandas.DataFrame:
        """The components, with one column for each.

        Returns
        -------
        ndarray or DataFrame
            The transpose of `components`. If a DataFrame was given, its columns label the rows.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> X = np.random.default_rng(0).standard_normal((400, 40))
        >>> X[:, 0] *= 3
        >>> found = rmt.spikes.detect(X, noise="white")
        >>> found.loadings().shape, int(abs(found.loadings()).argmax())
        ((40, 1), 0)
        """
        if not self._labels:
            return self.components.T
        return self._labels[0](self.components.T, index=self.columns)

    def denoised(self, loss: str = "frobenius") -> np.ndarray | pandas.DataFrame:
        """The best estimate of X without its noise: its mean, and its components, each shrunk.

        Noise inflates a singular value and turns its vectors. The shrinkers that allow for both are
        those of Gavish and Donoho (2017). They act after any whitening.

        Parameters
        ----------
        loss : {"frobenius", "nuclear", "operator"}
            The norm in which the error is to be least.

        Returns
        -------
        ndarray or DataFrame
            Of the shape of X, and with its labels.

        Raises
        ------
        ValueError
            If only a covariance or its eigenvalues were given.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> rng = np.random.default_rng(0)
        >>> clean = np.outer(rng.standard_normal(200), rng.standard_normal(50))
        >>> X = clean + rng.standard_normal((200, 50))
        >>> [round(np.linalg.norm(own - clean)) for own in (X, rmt.spikes.detect(X).denoised())]
        [100, 16]
        """
        if self._factors is None or self._mean is None:
            raise InvalidValueError("denoised needs the data themselves. Pass them to detect as X.")
        values = self._mean + self._factors.shrunk(loss)
        return self._labels[0](values, *self._labels[1:]) if self._labels else values

    def __repr__(self) -> str:
        lines = [
            f"{self.count} component{'s' * (self.count != 1)} at alpha = {self.alpha:g}, "
            f"noise variance {self.noise_variance:.4g}, threshold {self.threshold:.4g}",
            f"{'The' if self.bulk_fits else 'No'} bulk fits Marchenko–Pastur.",
        ]
        if self.noise != "white":
            lines.insert(1, f"The model is {self.noise!r}: {_MODELS[self.noise]}.")
        if self.count:
            lines.append("     eigenvalue    p-value   strength    overlap")
        columns = self.eigenvalues, self.p_values, self.strengths, self.overlaps
        for k in range(min(self.count, _SHOWN)):
            lines.append(f"{k:<4}" + "".join(f"{column[k]:11.3g}" for column in columns))
        if self.count > _SHOWN:
            lines.append(f"and {self.count - _SHOWN} more")
        return "\n".join([*lines, *(f"Not to be trusted: {doubt}" for doubt in self.doubts)])

    def _repr_html_(self) -> str:
        shown_rows = range(min(self.count, _SHOWN))
        columns = self.eigenvalues, self.p_values, self.strengths, self.overlaps
        rows = [[str(k), *(f"{column[k]:.3g}" for column in columns)] for k in shown_rows]
        # The sentences are those of the plain text, whose table is the lines that start otherwise.
        heading, *lines = repr(self).splitlines()
        notes = [line for line in lines if line[:1].isalpha()]
        names = ["component", "eigenvalue", "p-value", "strength", "overlap"]
        return html_table(heading, [names, *rows], notes)


def detect(
    X: ArrayLike | None = None,
    alpha: float = 0.01,
    *,
    noise: str = "auto",
    noise_variance: float | None = None,
    covariance: ArrayLike | None = None,
    eigenvalues: ArrayLike | None = None,
    samples: int | None = None,
) -> Detection:
    """Find the principal components of some data that are not noise.

    Each eigenvalue in turn is compared with the sum of itself and the smaller ones, by a
    Tracy–Widom test, until one is not significant (Kritchman & Nadler 2008). So the noise level
    need not be known, and the chance of a component too many is about ``alpha``. Noise that is
    not white is whitened first, by a model that is fitted beside the components. Strengths and
    overlaps invert the formulas of Baik and Silverstein (2006) and Paul (2007).

    Parameters
    ----------
    X : array_like, optional
        One row for each sample; real or complex, dense or sparse. The columns are centred, and
        constant ones are left out.
    alpha : float
        The level of the test.
    noise : {"auto", "white", "columns", "correlated", "counts"}
        "white" has independent entries of one variance. "columns" has a variance for each column,
        as in factor analysis. "correlated" has dependent rows or columns. "counts" has a scale for
        each row and each column. "auto" takes the simplest model that fits.
    noise_variance : float, optional
        The variance of one entry of white noise, if it is known.
    covariance : array_like, optional
        In place of X: its covariance or correlation matrix.
    eigenvalues : array_like, optional
        In place of X: all eigenvalues of a real covariance matrix, zeros included.
    samples : int, optional
        With either of those: the degrees of freedom, which are the rows less one for the mean.

    Returns
    -------
    Detection
        The ``count`` of components, with their directions, strengths and p-values.

    Raises
    ------
    ValueError
        If a value is missing, X looks like a covariance, or there is no noise above round-off.

    Warns
    -----
    UserWarning
        If the noise is not as the model assumes. ``trusted`` is then false.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((1000, 200))
    >>> X[:, :2] *= [3, 2]
    >>> found = detect(X)
    >>> found.count, found.strengths.round(), found.noise, found.trusted
    (2, array([8., 3.]), 'white', True)

    Standardising makes the noise uneven, as a column with more signal is divided by more.

    >>> Y = rng.standard_normal((500, 1)) * rng.uniform(0.5, 1.5, 20) + X[:500, -20:]
    >>> found = detect(Y / Y.std(axis=0))
    >>> found.count, found.noise
    (1, 'columns')
    """
    alpha = _positive(alpha, "alpha", "between 0 and 1, such as 0.01", below=1)
    if not isinstance(noise, str) or noise not in ("auto", *_MODELS):
        raise InvalidValueError(f"noise must be one of {['auto', *_MODELS]}, got {shown(noise)}.")
    data, variance = _observed(X, covariance, eigenvalues, samples), None
    if (noise == "columns" and not data.axes) or (noise == "counts" and ROWS not in data.axes):
        raise InvalidValueError(f"noise={noise!r} needs the data themselves. Pass them as X.")
    if noise == "counts" and not data.may_be_counts:
        raise InvalidValueError(
            "noise='counts' needs counts, raw or standardised, and X has negative values that are "
            "neither. Pass noise='auto'."
        )
    if noise_variance is not None:
        if noise not in ("auto", "white"):
            raise InvalidValueError(
                f"noise_variance is that of white noise, so it cannot go with noise={noise!r}. "
                f"Leave out one of them."
            )
        variance = _positive(noise_variance, "noise_variance", "a positive number") / data.unit**2
    found = _described(explain(data, noise, alpha, variance), noise)
    if found.doubts:
        message = f"the count of {found.count} cannot be trusted: {' '.join(found.doubts)}"
        warnings.warn(message, stacklevel=2)
    return found


def _positive(value: Any, name: str, requirement: str, below: float = np.inf) -> float:
    number = exact(value, name)
    if number.free_symbols or not 0 < float(number) < below:
        raise InvalidValueError(f"{name} must be {requirement}, got {shown(value)}.")
    return float(number)


def _observed(data: Any, covariance: Any, eigenvalues: Any, samples: Any) -> Observed:
    given = sum(own is not None for own in (data, covariance, eigenvalues))
    if given != 1 or (samples is None) != (data is not None):
        raise InvalidValueError(
            "detect needs either X alone, or samples= with one of covariance= and eigenvalues=."
        )
    if data is not None:
        return observed.of_data(data)
    samples = integer(samples, "samples", least=2)
    if covariance is not None:
        return observed.of_covariance(covariance, samples)
    return observed.of_eigenvalues(eigenvalues, samples)


def _described(found: Explanation, asked: str) -> Detection:
    data, test, own = found.data, found.test, found.test.principal
    sizes, count, units = signal.sizes(found), test.count, data.unit**2
    factors, components = None, np.zeros((count, 0))
    if data.axes:
        factors = signal.factors(found, sizes)
        basis, triangle = np.linalg.qr(factors.loadings[:, data.varies].T / data.unit)
        components = np.zeros_like(factors.loadings)
        components[:, data.varies] = (basis * np.sign(triangle.diagonal().real)).T
        if any(side.is_fitted for side in found.whitenings):
            rest = data.matrix - factors.scores @ factors.loadings[:, data.varies] / data.unit
            entries = (data.samples - count) * (rest.shape[1] - count)
            units *= np.linalg.norm(rest) ** 2 / entries / sizes.noise
    strengths = sizes.energies / (own.samples * sizes.noise)
    eigenvalues = own.energies / own.samples * units
    arrays = test.p_values, strengths, sizes.overlaps[1], components, eigenvalues
    for array in arrays:
        array.flags.writeable = False
    is_white = isinstance(test, ByShare) and not test.longer and test.fits
    return Detection(
        count,
        float(sizes.noise * units),
        *arrays,
        threshold=float(test.threshold / own.samples * units),
        alpha=test.alpha,
        samples=own.samples,
        features=own.features,
        bulk_fits=is_white and len(own.energies) - count >= min(count, LEAST_BULK),
        doubts=(*_doubts(found), *(_loud_lines(found) if asked == "auto" else ())),
        noise=found.name if asked == "auto" or isinstance(test, ByIndependence) else asked,
        _factors=factors,
        _mean=data.mean,
        _labels=data.labels,
    )


def _doubts(found: Explanation) -> Iterator[str]:
    test, own, count = found.test, found.test.principal, found.test.count
    left = len(own.energies) - count
    if isinstance(test, ByIndependence):
        yield (
            "No model of the noise fits, as the eigenvalues fall with no floor. These components "
            "stand above what independent columns would give, and weaker ones may lie below them."
        )
    elif isinstance(test, ByShare) and found.name == "white":
        if not test.fits:
            yield (
                "The other eigenvalues do not follow Marchenko–Pastur, so the noise is not white. "
                "Let noise='auto' look for a model that fits."
            )
        if isinstance(test, ByLevel):
            free = replace(found, test=ByShare(own, test.alpha))
            ratio = signal.sizes(free).noise / test.variance
            if (
                abs(np.log(ratio))
                > 6 / np.sqrt(np.prod(own.sides(free.test.count), dtype=float)) + 0.01
            ):
                yield f"The noise looks {ratio:.3g} times as large, so noise_variance may be wrong."
        elif not found.has_floor:
            yield (
                f"Only {left} of {left + count} eigenvalues are left to measure the noise by. "
                f"The data may have no floor of white noise."
            )
        if left and test.has_heavy_tails:
            yield (
                f"The noise has heavy tails, with an excess kurtosis of {test.kurtosis:.3g}. "
                f"Clip or transform the data."
            )
    if own.beta == 2 and ROWS in found.data.axes:
        rest = own.remainder(count)[0]
        if abs(np.sum(rest**2)) > (0.2 + 5 / rest.size**0.5) * np.linalg.norm(rest) ** 2:
            yield (
                "The complex noise prefers one phase, and the test assumes that it has none. Pass "
                "the real and the imaginary part as columns of their own."
            )
    yield from _lone_entries(found)


def _loud_lines(found: Explanation) -> Iterator[str]:
    """A column with more noise is also a spike along its axis, so the data cannot tell which."""
    if found.name != "white" or not found.data.axes or any(_lone_entries(found)):
        return
    if len(columns := found.lone_lines(COLUMNS)) > max(
        _MOST_AXES, found.test.principal.features / 11
    ):
        yield (
            f"{len(columns)} of the components are single columns, which may only be noisier than "
            f"the rest. If so, pass noise='columns'. If they are signal, pass noise='white'."
        )
    if ROWS in found.data.axes and len(rows := found.lone_lines(ROWS)):
        yield (
            f"The rows {shown(rows.tolist())} are components by themselves, and may only be "
            f"noisier than the rest. Rescale them, or pass noise='white' if they are signal."
        )


def _lone_entries(found: Explanation) -> Iterator[str]:
    """The first component that is mostly one entry of X."""
    data, (rows, columns) = found.data, found.whitenings
    if ROWS not in data.axes:
        return
    left, right = (np.abs(own) ** 2 for own in found.test.principal.vectors(found.test.count))
    for k in np.flatnonzero(left.max(axis=0) * right.max(axis=0) >= 0.5)[:1]:
        row = int(rows.kept[rows.order + left[:, k].argmax()])
        column = int(
            np.flatnonzero(data.varies)[columns.kept[columns.order + right[:, k].argmax()]]
        )
        label = f", in the column {shown(data.labels[2].tolist()[column])}" if data.labels else ""
        yield f"Component {k} is mostly the one entry at {[row, column]}{label}. Check that value."
