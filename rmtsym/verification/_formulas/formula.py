"""One entry of the catalogue."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp

from rmtsym.verification._report import CONCLUSIVE, Report
from rmtsym.verification._verify import verify


@dataclass(frozen=True)
class Formula:
    """A law or model with symbols, what to derive from it, and the values to verify it at.

    At the size ``n``, finite size must leave room to see an error of 25%. There are then as many
    trials as that takes.
    """

    subject: Callable[[], Any]
    values: Mapping[sp.Symbol, Any]
    derive: Callable[[Any], str]
    against: Callable[[], Any] | None = None
    n: int = 600

    def run(self, rng: Any) -> tuple[str, Report]:
        subject = self.subject()
        against = self.against and self.against().subs(self.values)
        return self.derive(subject), verify(
            subject.subs(self.values) if self.values else subject,
            self.n,
            rng=rng,
            tolerance=CONCLUSIVE,
            against=against,
        )
