"""The random matrices as sympy objects: their identity, their operators and their errors."""

import operator
import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Trace
from sympy.core.symbol import Str

import rmtsym as rmt
from rmtsym._core.errors import InvalidTypeError, InvalidValueError

a, d, k, n, t = sp.symbols("a d k n t")
c = sp.Symbol("c", positive=True)
X, G = rmt.GaussianMatrix("X", d, n), rmt.GaussianMatrix("G", d, d)
ONE, W, H = sp.Identity(d), X @ X.T / n, (G + G.T) / sp.sqrt(2 * d)
J, C = rmt.InvariantMatrix("J", [-1, 1], d), rmt.InvariantMatrix("C", [1, 4], d)
HALF = sp.S.Half


def trace(matrix):
    return rmt.derive({t: Trace(matrix) / d}, {d / n: 2}).solve()[t]


def test_a_matrix_is_known_by_its_whole_law():
    """The two lists print alike, and Python gives −1 and −2 one hash."""
    lists = [[-5, -4, -3, middle, *range(1, 9)] for middle in (-1, -2)]
    first, second = (rmt.InvariantMatrix("C", values, d) for values in lists)
    assert first != second
    assert sp.srepr(first) != sp.srepr(second)
    assert first == rmt.InvariantMatrix("C", lists[0][::-1], d)
    assert [trace(first), trace(second)] == pytest.approx(np.mean(lists, axis=1))
    with pytest.raises(ValueError, match="two different matrices are named 'C'"):
        trace(first - second)


@pytest.mark.parametrize(
    "law", [rmt.MarchenkoPastur(c) + rmt.Atoms(range(12)) / 3, rmt.Atoms([c, 1 / 7])], ids=str
)
def test_sympy_sees_the_law(law):
    matrix = rmt.InvariantMatrix("C", law, d)
    assert matrix.free_symbols == {matrix, c}
    assert c in Trace(matrix @ W).free_symbols
    assert (
        eval(sp.srepr(matrix), {**vars(sp), **vars(rmt), **vars(rmt.matrices), "Str": Str})
        == matrix
    )
    assert pickle.loads(pickle.dumps(matrix @ W)) == matrix @ W
    for simultaneous in (False, True):
        found = (matrix + W).subs({c: 2}, simultaneous=simultaneous)
        assert found == rmt.InvariantMatrix("C", law.subs(c, 2), d) + W
    with pytest.raises(rmt.NoClosedFormError, match="parameter of its law"):
        matrix.diff(c)


def test_a_symbol_for_a_law_is_its_one_eigenvalue():
    assert rmt.InvariantMatrix("C", a, d).law == rmt.Atoms([a])
    for wrong in (None, "Sigma", sp.MatrixSymbol("Sigma", d, d)):
        with pytest.raises(InvalidTypeError, match="law must be") as caught:
            rmt.InvariantMatrix("C", wrong, d)
        assert "sympy.Symbol" not in str(caught.value)


@pytest.mark.parametrize(
    "square",
    [H**2, H @ H, J**2, G**2, (H**2).inv(), (H**2).T.doit(), (W - ONE) ** 6, ONE @ H**-2, H**k],
    ids=str,
)
def test_the_root_of_a_square_does_not_bring_signs_back(square):
    for root in (lambda m: m**HALF, lambda m: m**1.5, sp.sqrt):
        with pytest.raises(InvalidValueError, match="no negative eigenvalues"):
            root(square)


def test_roots_that_are_right_still_merge():
    for matrix in (C, W, (W + c * ONE).inv(), C**HALF @ W @ C**HALF, H**2):
        assert (matrix**2) ** HALF == matrix


def test_the_advice_for_absolute_values_works():
    assert rmt.spectrum(H).expect(np.abs) == pytest.approx(8 / (3 * np.pi), rel=1e-8)


STEPS = [
    lambda m, other: m + other,
    lambda m, other: other - 2 * m,
    lambda m, other: m @ other / n,
    lambda m, other: (a * ONE + m).inv(),
    lambda m, other: -m.T,
    lambda m, other: m**2,
]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 9)), max_size=5))
def test_the_guards_change_no_expression(steps):
    def built(kind):
        found = [kind(name, d, d) for name in "AB"]
        for step, index in steps:
            found.append(step(found[-1], found[index % len(found)]))
        return found[-1]

    def of_sympy(part):
        if not part.is_Matrix or not part.has(rmt.GaussianMatrix) or part.is_symbol:
            return part
        return getattr(sp, type(part).__name__)(*map(of_sympy, part.args))

    ours = built(rmt.GaussianMatrix)
    unguarded = type("GaussianMatrix", (sp.MatrixSymbol,), {})  # sympy sorts by the name of a class
    assert sp.srepr(ours) == sp.srepr(built(unguarded))
    assert ours == of_sympy(ours)
    assert of_sympy(ours) in {ours}
    assert ours != ours + ONE


@pytest.mark.parametrize("number", [np.float64(2), np.float32(2), np.int64(2), np.array(2.0)])
def test_a_numpy_number_may_stand_on_either_side(number):
    assert trace(number * W) == trace(W * number) == trace(number / C) * 8 / 5 == 2


@pytest.mark.parametrize("matrix", [G, J, W, G.T, W.inv()], ids=str)
def test_arrays_and_numbers_get_our_own_errors(matrix):
    for combine in (operator.matmul, operator.mul, operator.add, operator.sub):
        for operands in ((matrix, np.eye(3)), (np.eye(3), matrix), (matrix, [[1]])):
            with pytest.raises(InvalidTypeError, match="InvariantMatrix"):
                combine(*operands)
    for function in (np.tanh, np.trace, np.linalg.inv):
        with pytest.raises(InvalidTypeError, match="no numpy array"):
            function(matrix)
    for operands in ((matrix, 1), (a, matrix), (np.float64(1), matrix)):
        with pytest.raises(InvalidTypeError, match=r"Identity\(d\)"):
            operator.add(*operands)
    for call in (abs, lambda m: sp.exp(m) * W):
        with pytest.raises(InvalidTypeError, match="not supported"):
            call(matrix)


@pytest.mark.parametrize(
    "matrix",
    [
        sp.KroneckerProduct(W, W),
        sp.HadamardProduct(W, H),
        sp.HadamardPower(W, 2),
        W[:2, :2],
    ],
    ids=lambda matrix: type(matrix).__name__,
)
def test_other_kinds_of_matrix_are_refused_by_name(matrix):
    for call in (lambda m: rmt.spectrum(m, {d / n: c}), trace):
        with pytest.raises(InvalidTypeError, match=f"{type(matrix).__name__} is not supported"):
            call(matrix)


@pytest.mark.parametrize(
    "part",
    [
        sp.Determinant(W),
        X[0, 0],
        sp.Integral(Trace(a * W) / d, (a, 0, 1)),
    ],
    ids=lambda part: type(part).__name__,
)
def test_other_functions_of_a_matrix_are_refused_by_name(part):
    with pytest.raises(InvalidTypeError, match=f"{type(part).__name__} is not supported"):
        rmt.derive({t: part * Trace(W) / d}, {d / n: c})


def test_equal_ratios_do_not_collide_as_values():
    Y = rmt.GaussianMatrix("Y", d, k)
    matrix = W + Y @ Y.T / k
    for ratios in ({d / n: 0.75, d / k: 0.75}, {0.75: d / n, n / k: 1}):
        assert rmt.spectrum(matrix, ratios).var() == sp.Rational(3, 2)
        assert rmt.derive({t: Trace(matrix**2) / d}, ratios).solve() == {t: 5.5}


def test_decimals_and_names_print_as_typed():
    typed = 0.930469923615295
    late = rmt.derive({t: Trace((W + a * ONE).inv()) / d}, {d / n: c}).subs(a, typed)
    early = rmt.derive({t: Trace((W + typed * ONE).inv()) / d}, {d / n: c})
    assert repr(late) == f"System(t; a = {typed})"
    assert late._repr_latex_() == early._repr_latex_()
    assert f"{typed} c t^{{2}}" in early._repr_latex_()
    assert r"\text{5\%}" in rmt.spectrum(rmt.InvariantMatrix("5%", [1, 2], d))._repr_latex_()
