"""The argument of `stats`, as scipy's distributions take it."""

from collections.abc import Callable, Sequence
from typing import Any

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown

_LETTERS = "mvsk"


def chosen_statistics(moments: Any, statistics: Sequence[Callable[[], Any]]) -> Any:
    """Those of the mean, variance, skewness and excess kurtosis that some letters ask for."""
    if not isinstance(moments, str) or not moments or set(moments) - set(_LETTERS):
        raise (InvalidValueError if isinstance(moments, str) else InvalidTypeError)(
            f'moments must be a string of letters from "{_LETTERS}", got {shown(moments)}.'
        )
    pairs = zip(_LETTERS, statistics, strict=True)
    chosen = tuple(statistic() for letter, statistic in pairs if letter in moments)
    return chosen if len(chosen) > 1 else chosen[0]
