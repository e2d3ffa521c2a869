"""Functions of one matrix."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from rmtsym._algebra import series
from rmtsym._algebra.eliminate import curves
from rmtsym._algebra.numbers import to_rational
from rmtsym._core.exact import exact
from rmtsym._nodes.leaves import point
from rmtsym._nodes.node import PRODUCT, SINGLE, SUM, M, Node, Printer, Values, W, Z
from rmtsym._numerics.operations import AffineSystem


def affine(inner: Node, scale: sp.Expr, offset: sp.Expr) -> Node:
    """scale·A + offset, in its simplest form."""
    scale, offset = exact(scale, "the factor"), exact(offset, "the offset")
    if isinstance(inner, Affine):
        return affine(inner.inner, scale * inner.scale, scale * inner.offset + offset)
    if scale.is_zero or inner.constant is not None:
        return point(scale * (inner.constant or 0) + offset)
    return inner if scale == 1 and offset == 0 else Affine(inner, scale, offset)


@dataclass(frozen=True)
class Affine(Node):
    inner: Node
    scale: sp.Expr
    offset: sp.Expr

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.inner,)

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return (self.scale, self.offset)

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        scale, offset = (parameter.xreplace(values) for parameter in self.parameters)
        return affine(self.inner.rebuilt(values, fresh), scale, offset)

    def conditions(self) -> list[sp.Basic]:
        return [sp.Ne(self.scale, 0)]

    def _moved(self, masses: Mapping[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
        return {self.scale * x + self.offset: mass for x, mass in masses.items()}

    @cached_property
    def masses(self) -> Mapping[sp.Expr, sp.Expr] | None:
        return self._moved(self.inner.masses) if self.inner.masses else None

    @cached_property
    def curve(self) -> sp.Expr:
        change = {M: self.scale * M, Z: (Z - self.offset) / self.scale}
        return curves(self.inner.curve.xreplace(change), (M, Z))[0]

    def moments(self, order: int) -> list[sp.Expr]:
        return series.affine_moments(self.inner.moments(order), [self.scale, self.offset])

    def r_transform(self) -> sp.Expr:
        return self.scale * self.inner.r_transform().xreplace({W: self.scale * W}) + self.offset

    def s_transform(self) -> sp.Expr:
        return self.inner.s_transform() / self.scale if self.offset == 0 else super().s_transform()

    @cached_property
    def system(self) -> AffineSystem:
        return AffineSystem(self.inner.system, to_rational(self.scale), to_rational(self.offset))

    @cached_property
    def landmarks(self) -> Mapping[sp.Expr, sp.Expr]:
        return self._moved(self.inner.landmarks)

    def is_non_negative(self) -> bool | None:
        if (
            self.scale.is_nonnegative
            and self.offset.is_nonnegative
            and self.inner.is_non_negative()
        ):
            return True
        return super().is_non_negative()

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        inner = self.inner.matrix(n, rng, entries)
        return float(self.scale) * inner + float(self.offset) * np.eye(n)

    @property
    def binding(self) -> int:  # type: ignore[override]
        return PRODUCT if self.offset == 0 else SUM

    def text(self, show: Printer) -> str:
        factor = f"({show(self.scale)})" if self.scale.is_Add else show(self.scale)
        times = {1: "", -1: "-"}.get(self.scale, factor + ("*" if show is str else r" \, "))
        scaled = times + self.inner.operand(show, SINGLE if times else SUM)
        offset = show(self.offset)
        if self.offset == 0:
            return scaled
        return f"{scaled} - {offset[1:].strip()}" if offset[0] == "-" else f"{scaled} + {offset}"
