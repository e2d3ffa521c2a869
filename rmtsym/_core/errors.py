"""Every error that the toolkit raises on purpose."""

import reprlib


class RmtsymError(Exception):
    """The base of all the errors that the toolkit raises on purpose.

    An error about an argument is also a ``ValueError`` or a ``TypeError``.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> try:
    ...     rmt.Semicircle(-1)
    ... except rmt.RmtsymError as error:
    ...     print(error)
    variance must not be negative, got -1. Pass 0 or more.
    """


class InvalidValueError(RmtsymError, ValueError):
    """An argument has the right type and a value that cannot be used."""


class InvalidTypeError(RmtsymError, TypeError):
    """An argument has a type that cannot be used."""


class NoClosedFormError(RmtsymError):
    """A formula was asked for, and there is none that is right everywhere.

    Numbers are usually still available: pass them in place of the symbols.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> try:
    ...     rmt.Semicircle().cdf(sp.Symbol("x"))
    ... except rmt.NoClosedFormError as error:
    ...     print(error)
    cdf has no formula in x. Pass numbers for x, or see equation().
    """


class ConvergenceError(RmtsymError, ArithmeticError):
    """A value could not be certified. The message says where, and how far off it was.

    It is raised in place of a number that might be wrong, and is also an ``ArithmeticError``.

    Examples
    --------
    The limit of a linear statistic needs a smooth function, and this one jumps.

    >>> import numpy as np, rmtsym as rmt
    >>> try:
    ...     rmt.Semicircle().linear_statistic(np.sign)
    ... except rmt.ConvergenceError:
    ...     print("refused")
    refused
    """


class TooLargeError(RmtsymError, ValueError):
    """A request is past a stated limit of size. The message names the limit.

    It is also a ``ValueError``.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> try:
    ...     rmt.Semicircle().moment(1000)
    ... except rmt.TooLargeError as error:
    ...     print(error)
    order is 1000, and the limit is 300.
    """


_SHORT = reprlib.Repr()
_SHORT.maxother = _SHORT.maxstring = 80


def shown(value: object) -> str:
    """A value as an error message quotes it: its repr, cut short."""
    return _SHORT.repr(value)
