"""`Law`, its named constructors, and its export as a function."""

from rmtsym.laws._catalogue import (
    Arcsine,
    Atoms,
    CompoundFreePoisson,
    FussCatalan,
    KestenMcKay,
    MarchenkoPastur,
    Mixture,
    RankOne,
    Semicircle,
    Uniform,
    Wachter,
)
from rmtsym.laws._distributions import from_density, from_distribution
from rmtsym.laws._equations import from_equation, from_r_transform, from_s_transform
from rmtsym.laws._free import free_product, free_sum
from rmtsym.laws._law import Law

__all__ = [
    "Arcsine",
    "Atoms",
    "CompoundFreePoisson",
    "FussCatalan",
    "KestenMcKay",
    "Law",
    "MarchenkoPastur",
    "Mixture",
    "RankOne",
    "Semicircle",
    "Uniform",
    "Wachter",
    "free_product",
    "free_sum",
    "from_density",
    "from_distribution",
    "from_equation",
    "from_r_transform",
    "from_s_transform",
]
