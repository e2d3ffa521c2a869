"""Scalars with their first derivatives, and the sparse linear systems that they make."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from sympy.utilities.iterables import strongly_connected_components

from rmtsym.matrices._equivalents.algebra import Scalar


@dataclass(frozen=True)
class Affine:
    """value + Σ slope·unknown. A product keeps the terms of first order."""

    value: Scalar
    slopes: Mapping[Any, Scalar]

    def __add__(self, other: Affine) -> Affine:
        slopes = dict(self.slopes)
        for unknown, c in other.slopes.items():
            slopes[unknown] = slopes[unknown] + c if unknown in slopes else c
        return Affine(self.value + other.value, {u: c for u, c in slopes.items() if c})

    def __mul__(self, other: Affine) -> Affine:
        return self.times(other.value) + Affine(self.value * 0, other.times(self.value).slopes)

    def __neg__(self) -> Affine:
        return self.times(-1)

    def __sub__(self, other: Affine) -> Affine:
        return self + -other

    def times(self, factor: Scalar) -> Affine:
        slopes = {unknown: c * factor for unknown, c in self.slopes.items()} if factor else {}
        return Affine(self.value * factor, slopes)

    def over(self, other: Affine) -> Scalar | None:
        """The scalar that takes another to this one, if there is one."""
        if not self.slopes or self.slopes.keys() != other.slopes.keys():
            return None
        ratio = next(c / other.slopes[unknown] for unknown, c in self.slopes.items())
        return ratio if other.times(ratio) == self else None

    def mapped(self, function: Callable[[Scalar], Scalar]) -> Affine:
        return Affine(function(self.value), {u: function(c) for u, c in self.slopes.items()})

    def at(self, values: Mapping[Any, Affine]) -> Affine:
        """With some unknowns replaced."""
        result = Affine(self.value, {u: c for u, c in self.slopes.items() if u not in values})
        for unknown, c in self.slopes.items():
            if unknown in values:
                result = result + values[unknown].times(c)
        return result


System = dict[Any, Affine]  # each unknown, with what it equals


def solution(
    system: System, feedback: Callable[[System], Mapping[Any, Scalar]]
) -> dict[Any, Scalar]:
    """The unknowns. Those that depend on themselves are left to ``feedback``, a few at a time."""
    system, explicit = dict(system), list[tuple[Hashable, Affine]]()
    while free := [unknown for unknown, side in system.items() if unknown not in side.slopes]:
        unknown = min(free, key=lambda own: len(system[own].slopes))
        explicit.append((unknown, side := system.pop(unknown)))
        system = {other: right.at({unknown: side}) for other, right in system.items()}
    found: System = {}
    links = [(unknown, other) for unknown, side in system.items() for other in side.slopes]
    for group in strongly_connected_components(([*system], links)):
        own = {unknown: system[unknown].at(found) for unknown in group}
        has_source = any(side.value for side in own.values())
        values = feedback(own) if has_source else {u: side.value for u, side in own.items()}
        found |= {unknown: Affine(value, {}) for unknown, value in values.items()}
    for unknown, side in explicit[::-1]:
        found[unknown] = side.at(found)
    return {unknown: side.value for unknown, side in found.items()}


def eliminated(system: System, one: Scalar) -> tuple[dict[Any, Scalar], Scalar]:
    """The unknowns by Gauss–Jordan elimination, and the determinant of 1 − slopes."""
    system, determinant = dict(system), one
    for unknown in system:
        slopes = dict(system[unknown].slopes)
        pivot = one - slopes.pop(unknown, one * 0)
        side, determinant = (
            Affine(system[unknown].value, slopes).times(one / pivot),
            determinant * pivot,
        )
        system = {
            u: side if u == unknown else right.at({unknown: side}) for u, right in system.items()
        }
    return {unknown: side.value for unknown, side in system.items()}, determinant
