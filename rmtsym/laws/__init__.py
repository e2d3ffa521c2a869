"""`Law`, its named constructors, and its export as a function."""

from rmtsym.laws._catalogue import (
    Atoms,
    MarchenkoPastur,
    RankOne,
    Semicircle,
    free_product,
    free_sum,
    from_equation,
    from_r_transform,
)
from rmtsym.laws._law import Law

__all__ = [
    "Atoms",
    "Law",
    "MarchenkoPastur",
    "RankOne",
    "Semicircle",
    "free_product",
    "free_sum",
    "from_equation",
    "from_r_transform",
]
