"""Labels of which some are missing."""

import warnings
from collections.abc import Set
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from rmtsym._core.errors import InvalidValueError, shown
from rmtsym.estimators._input import names, own_errors


def labelled(y: Any, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of n samples have a label, and those labels."""
    if np.ma.is_masked(y):
        raise InvalidValueError("y has masked entries. Mark an unlabelled sample with -1.")
    # scikit-learn turns pandas' nullable integers into floats, which hides their type.
    original = getattr(getattr(y, "dtype", None), "numpy_dtype", None)
    with own_errors():
        y = column_or_1d(names(y), warn=True)
    if len(y) != n:
        raise InvalidValueError(f"y must have one label for each of the {n} rows, got {len(y)}.")
    _refuse_lost_marks(y, y.dtype if original is None else original)
    with own_errors():
        if any(label is None or label != label for label in y.tolist()):
            raise ValueError("y must not hold NaN or None. Mark an unlabelled sample with -1.")
        assert_all_finite(y, input_name="y")
        known = np.array([label not in (-1, "-1", "-1.", "-1.0") for label in y.tolist()])
        # Numbers that are held as objects become numbers.
        labels = np.asarray(names(y[known].tolist())) if y.dtype == object else y[known]
        check_classification_targets(labels)
    return known, labels


def _refuse_lost_marks(y: np.ndarray, dtype: np.dtype) -> None:
    """Raise if y holds what its type makes of −1, which would otherwise be one more class."""
    if dtype.kind == "u" or dtype == "U1":
        mark = np.array(-1).astype(dtype).item()
        if y.dtype.type(mark) in y:
            raise InvalidValueError(
                f"y has the label {mark!r}, which is what -1 becomes in an array of {dtype}. "
                f"Convert y with .astype({'int' if dtype.kind == 'u' else 'object'}), before "
                f"you mark unlabelled samples with -1."
            )


def indicators(y: Any, n: int, expected: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes, which samples have a label, and for those one column of 0 and 1 a class."""
    known, labels = labelled(y, n)
    if labels.dtype == bool and known.all():  # in which nothing tells a lost −1 from a label
        warnings.warn(
            "y is boolean, so every sample counts as labelled, and any -1 has become True. Convert "
            "y with .astype(int), before you mark unlabelled samples with -1.",
            stacklevel=3,
        )
    with own_errors():
        classes, numbers = np.unique(labels, return_inverse=True)
    found = classes.tolist()
    if expected is not None:
        expected = list(expected) if isinstance(expected, Set) else np.ravel(expected).tolist()
        if missing := [label for label in expected if label not in found]:
            raise InvalidValueError(
                f"y has no labels of the classes {shown(missing)}, so they could never be "
                f"predicted. Label at least one sample of each class."
            )
        if stray := [label for label in found if label not in expected]:
            raise InvalidValueError(f"y has the labels {shown(stray)}, which are not in classes.")
    if len(found) < 2:
        raise InvalidValueError(
            f"y must have labels of at least two classes, got {len(found)} class: {found}. Label a "
            f"sample of each class, and note that -1 marks an unlabelled sample, not a class."
        )
    return classes, known, np.eye(len(found))[numbers]
