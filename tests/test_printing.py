"""How numbers and the names of symbols are printed."""

import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

import rmtsym as rmt
from rmtsym._core.printing import latex


@pytest.mark.parametrize(
    ("name", "typeset"),
    [
        (r"\sigma^2", r"\sigma^{2}"),
        (r"\hat{c}", r"\hat{c}"),
        ("c_{1}", "c_{1}"),
        (r"\lambda_{\max}", r"\lambda_{\max}"),
        (r"\tilde{\Sigma}_{i,j}^{(2)}", r"\tilde{\Sigma}_{i,j}^{(2)}"),
        (r"\kappa_{\text{eff}}", r"\kappa_{\text{eff}}"),
        (r"\lambda_+", r"\lambda_{+}"),
        ("theta^*", r"\theta^{*}"),
        ("risk", r"\mathrm{risk}"),
        ("risk2", r"\mathrm{risk}_{2}"),
        ("sigma_test", r"\sigma_{\mathrm{test}}"),
        ("v_ij", "v_{ij}"),
        ("vhat", r"\hat{v}"),
        ("local", r"\mathrm{local}"),  # which sympy reads as a calligraphic "lo"
    ],
)
def test_ordinary_names_are_typeset(name, typeset):
    law = rmt.Semicircle(sp.Symbol(name))
    assert rf"\left({typeset}\right)" in law._repr_latex_()
    assert typeset in law.derivation().latex()
    assert MathTextParser("path").parse(f"${typeset}$").width > 0


@pytest.mark.parametrize(
    "name",
    [
        r"\input{x}",
        "a}",
        "{a",
        "a$b",
        "c_{1}_{2}",
        r"\hat",
        r"\hat{\def}",
        "^^5c",
        "a_",
        r"\sigmax",
    ],
)
def test_names_that_would_break_or_inject_latex_stay_text(name):
    printed = rmt.Semicircle(sp.Symbol(name))._repr_latex_()
    assert r"\left(\text{" in printed
    assert rf"\left({name}" not in printed


@pytest.mark.parametrize("power", [1, 2])
def test_the_name_of_an_undefined_function_stays_text(power):
    x = sp.Symbol("x")
    printed = latex(sp.Function(r"5% \input{x}")(x) ** power)
    assert printed.startswith(r"\text{5\% \textbackslash{}input\{x\}}" + "^{2}" * (power - 1))
    assert printed.endswith(r"{\left(x \right)}")
    assert latex(sp.Function("phi")(x) ** power) == sp.latex(sp.Function("phi")(x) ** power)


def test_a_theorem_sets_its_words_upright():
    d, n, ridge, risk = sp.symbols("d n ridge risk", positive=True)
    Sigma, T = rmt.CovarianceMatrix("Sigma", d), rmt.CovarianceMatrix("T", n)
    X = sp.sqrt(T) @ rmt.GaussianMatrix("Z", n, d) @ sp.sqrt(Sigma)
    text = rmt.derive({risk: sp.Trace((X.T @ X / n + ridge * sp.Identity(d)).inv())}).latex()
    for part in r"\mathrm{risk} &\simeq", r"\mathrm{ridge}", r"\mathrm{df}_{1}^{(2)}":
        assert part in text


def test_a_float_prints_as_it_was_typed():
    law = 0.930469923615295 * rmt.Semicircle(1e-9).compress(0.1234567891) - 0.25
    assert repr(law) == "0.930469923615295*Semicircle(1.0e-9).compress(0.1234567891) - 1/4"
    assert "0.930469923615295" in law._repr_latex_()
    assert "(0.930469923615295, 1/2)" in (0.930469923615295 * rmt.Atoms([0, 1])).derivation().text()


@given(st.floats(1e-30, 1e30))
def test_the_printed_law_is_the_same_law(value):
    law = rmt.Semicircle(value)
    assert sp.sympify(repr(law), {"Semicircle": rmt.Semicircle}) == law


@pytest.mark.parametrize(
    "family",
    [
        rmt.activations.leaky_relu,
        lambda value: rmt.models.LinearRidge(value, 1),
        lambda value: rmt.models.RandomFeatures(rmt.activations.leaky_relu(value), 1, 1, 1),
        lambda value: rmt.spikes.additive(rmt.Semicircle(), value),
        lambda value: rmt.spikes.additive(rmt.Semicircle(value), 2),
    ],
)
def test_models_and_activations_print_what_was_typed(family):
    symbol = sp.Symbol("50%", positive=True)
    assert r"\text{50\%}" in family(symbol)._repr_latex_()
    subject = family(symbol).subs(symbol, 0.930469923615295)
    assert subject == family(0.930469923615295)
    assert "0.930469923615295" in repr(subject)
    assert "0.930469923615295" in subject._repr_latex_()
