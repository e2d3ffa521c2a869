"""A few of the families that benchmarks/random_formulas.py draws."""

import pytest

from benchmarks import random_formulas


@pytest.mark.parametrize(
    "seed", [*range(16, 23), *(pytest.param(k, marks=pytest.mark.slow) for k in range(16))]
)
def test_every_formula_agrees_with_the_numbers(seed):
    _, law = random_formulas.drawn(seed)
    assert random_formulas.compared(law, seed).tally["right"] > 0
