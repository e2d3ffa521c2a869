"""Whatever is composed must be a law, and its exact and numerical answers must agree."""

from hypothesis import given, settings
from hypothesis import strategies as st

import rmtsym as rmt

sizes = st.fractions("1/10", 4, max_denominator=10)
numbers = st.fractions(-4, 4, max_denominator=4)


def atoms(values):
    return st.lists(values, min_size=2, max_size=4).map(rmt.Atoms)


non_negative = sizes.map(rmt.MarchenkoPastur) | atoms(numbers.map(abs))
trees = st.recursive(
    non_negative | sizes.map(rmt.Semicircle) | atoms(numbers),
    lambda laws: (
        st.builds(rmt.free_sum, laws, laws)
        | st.builds(rmt.free_product, laws, non_negative)
        | st.builds(lambda law, a, b: a * law + b, laws, numbers, numbers)
    ),
    max_leaves=3,
)


@settings(max_examples=15)
@given(trees, trees)
def test_sums(a, b):
    law = rmt.free_sum(a, b)
    rmt.testing.check_law(law)
    assert law.var() == a.var() + b.var()


@settings(max_examples=15)
@given(trees, non_negative)
def test_products(a, b):
    law = rmt.free_product(b, a)
    rmt.testing.check_law(law)
    assert law.mean() == a.mean() * b.mean()
