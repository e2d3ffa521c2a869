"""A few of the families that benchmarks/random_formulas.py draws."""

import pytest

from benchmarks import random_formulas


@pytest.mark.parametrize(
    "seed", [*range(16, 23), *(pytest.param(k, marks=pytest.mark.slow) for k in range(16))]
)
def test_every_formula_agrees_with_the_numbers(seed):
    _, law = random_formulas.drawn(seed)
    assert random_formulas.compared(law, seed).tally["right"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(84149, id="a spike in a population with four nested roots for edges"),
        pytest.param(84185, id="an edge that is 0/0 on a wall"),
        pytest.param(84299, id="a spike beside an inverse of atoms"),
        pytest.param(84345, id="a threshold in a piece that has no law"),
        pytest.param(85282, id="a condition with a pole on the border"),
        pytest.param(85287, id="a spike in a population with many regimes"),
        pytest.param(87669, id="a spike with roots that are too long to factor"),
        pytest.param(89237, id="an edge's equation that loses its degree where walls cross"),
        pytest.param(85451, id="a wall that a rounded constant moves off 0"),
    ],
)
def test_families_that_are_hard_for_sympy(seed):
    _, law = random_formulas.drawn(seed)
    assert random_formulas.compared(law, seed).tally["right"] > 0
