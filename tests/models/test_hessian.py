import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import rmtsym as rmt
from rmtsym.models import Hessian

REFERENCE = json.loads((Path(__file__).parents[1] / "data/hessian.json").read_text())
KINDS = ["product_wishart", "wigner"]
each_kind = pytest.mark.parametrize("kind", KINDS)
e, p = sp.symbols("epsilon phi", positive=True)
m, z, g = sp.symbols("m z g")

XI, B = 1 + 16 * p - 8 * p**2, 1 - 40 * p - 12 * p**2 + 32 * p**3 - 8 * p**4
PUBLISHED = {
    "product_wishart": {
        "r": e * p * g / (2 - e * p**2 * g**2),
        "equation": e * p**3 * z * g**4
        + e * p**2 * (2 - p - z) * g**3
        + p * (e * (p - 1) - 2 * z) * g**2
        + 2 * (z + p - 1) * g
        - 2,
        "critical": (B + sp.sqrt(XI) ** 3) / (4 * p * (1 - p) ** 3),
    },
    "wigner": {
        "r": 2 * e * g,
        "equation": 2 * e * p * g**3 - (2 * e + p * z) * g**2 + (z + p - 1) * g - 1,
        "critical": (1 - 20 * p - 8 * p**2 + sp.sqrt(1 + 8 * p) ** 3) / 16,
    },
}


def close(expected, rel=1e-10):
    return pytest.approx(expected, rel=rel, abs=0)


@each_kind
def test_the_published_formulas_are_derived(kind):
    model, published = Hessian(e, p, kind), PUBLISHED[kind]
    assert sp.cancel(model.h1().r_transform(g) - published["r"]) == 0
    assert sp.cancel(model.law().r_transform(g) - published["r"]) == sp.cancel(1 / (1 - p * g))
    assert (
        sp.cancel(model.law().equation(m, z).as_expr().subs(m, -g) / published["equation"]) ** 2
        == 1
    )
    below, above = model.critical_energy().args
    assert sp.cancel(below.expr - published["critical"]) == 0
    assert (below.cond, above.expr) == (p < 1, 0)
    assert model.critical_energy().subs(p, 1) == 0


@pytest.mark.parametrize(
    ("kind", "case"),
    [(kind, case) for kind in KINDS for case in REFERENCE[kind]["cases"]],
    ids=lambda v: v if isinstance(v, str) else f"{v['eps']}-{v['phi']}",
)
def test_reference_spectra(kind, case):
    model = Hessian(case["eps"], case["phi"], kind)
    law = model.law()
    assert model.index() == close(case["index"])
    assert np.ravel(law.support()) == close(case["support_edges"])
    assert float(law.atoms().get(0, 0)) == close(case["atom_at_zero"])
    assert law.pdf(case["x"]) == close(case["density"])
    assert law.cdf(case["x"]) == close(case["cdf"])
    assert law.stieltjes(1 + 0.5j) == close(complex(*case["stieltjes_at_1_plus_half_i"]))


@each_kind
def test_critical_energy_in_doubles(kind):
    ratios, energies = np.transpose([[*row.values()] for row in REFERENCE[kind]["critical_energy"]])
    assert Hessian(1, ratios, kind).critical_energy() == close(energies)
    ratios = [2.0**-200, 2.0**-30, 0.02, 0.05, 1 - 2.0**-20, 1 - 2.0**-50]
    exact = [float(PUBLISHED[kind]["critical"].evalf(200, {p: sp.Rational(r)})) for r in ratios]
    assert Hessian(1, ratios, kind).critical_energy() == close(exact, rel=1e-14)
    assert Hessian([[0], [1]], [1, 2, 1e300], kind).critical_energy().tolist() == [[0] * 3] * 2


@settings(max_examples=5)
@given(st.sampled_from(KINDS), st.floats(0.01, 0.99))
def test_the_index_starts_at_the_critical_energy_with_the_power_three_halves(kind, ratio):
    critical = Hessian(0, ratio, kind).critical_energy()
    before, just, later = Hessian(
        critical * (1 + np.array([-1e-6, 1e-6, 4e-6])), ratio, kind
    ).index()
    assert before == 0
    assert later / just == close(8, rel=1e-4)


@each_kind
@pytest.mark.parametrize("ratio", [sp.Rational(1, 3), 1 - sp.Rational(1, 10**9)], ids=str)
def test_the_index_keeps_its_digits_where_it_sets_in(kind, ratio):
    critical = sp.Rational(PUBLISHED[kind]["critical"].subs(p, ratio).evalf(40))
    just, later = (Hessian(critical * (10**12 + k) / 10**12, ratio, kind).index() for k in (1, 4))
    assert later / just == close(8, rel=1e-10)


def test_exactly_at_the_critical_energy():
    model = Hessian(Hessian(e, sp.Rational(3, 8), "wigner").critical_energy(), 0.375, "wigner")
    assert model.law().support()[0][0] == pytest.approx(0, abs=1e-15)
    assert model.index() == 0


@pytest.mark.parametrize(("energy", "ratio"), [(30, 1.9), (1, 2), (1e-6, 1)])
def test_the_index_is_the_mass_below_zero(energy, ratio):
    """Here 0 is in a gap, at a hard edge, and just inside a sharp peak."""
    model = Hessian(energy, ratio)
    assert model.index() == close(model.law().cdf(0))


@each_kind
def test_limits_of_the_index(kind):
    ratios = np.array([0.5, 1.5, 3])
    none, tiny, huge = Hessian([[0], [1e-40], [1e40]], ratios, kind).index()
    wigner = kind == "wigner"
    assert none.tolist() == [0, 0, 0]
    assert tiny == close([0, 1 / 6, 1 / 3 if wigner else 1 / 6])
    assert huge == close([0.5] * 3 if wigner else np.minimum(0.5, 0.5 / ratios))


@each_kind
def test_simulation_and_its_wrong_twin(kind):
    model = Hessian(1, 0.5, kind)
    assert rmt.verify(model, n=200, trials=4, rng=0)
    report = rmt.verify(Hessian(1.5, 0.5, kind), n=200, trials=4, rng=0, against=model)
    failed = {check.name for check in report.checks if not check.passed}
    assert {"law, ranks", "h1, ranks"} <= failed <= {"law, ranks", "h1, ranks", "index"}


@each_kind
def test_simulation_tells_a_wrong_index_and_critical_energy(kind):
    runs = [Hessian(1, 0.5, kind).simulate(300, rng=k) for k in range(6)]
    right, wrong = Hessian(1, 0.5, kind), Hessian(1.5, 0.6, kind)
    for name, tolerance in (("index", 0.03), ("critical_energy", 0.3)):
        measured = np.mean([run[name] for run in runs])
        assert measured == close(getattr(right, name)(), rel=tolerance)
        assert measured != close(getattr(wrong, name)(), rel=tolerance)


def test_simulated_zeros_are_not_negative():
    measured = Hessian([0, 1], 3).simulate(120, rng=0)
    assert measured["index"] == close([0, 1 / 6])
    assert measured["critical_energy"].tolist() == [0, 0]


def test_the_block_product_has_the_law_of_h1():
    def block(n, rng, energy=1, ratio=0.5):
        k = round(n / (2 * ratio))
        P, Q = rng.standard_normal((2, n // 2, k))
        singular = np.linalg.svdvals(np.sqrt(energy / 2) * P @ Q.T / k)
        return np.concatenate([-singular, singular])

    assert rmt.verify(Hessian(1, 0.5).h1(), n=400, rng=0, against=block)
    assert not rmt.verify(Hessian(1.2, 0.5).h1(), n=400, rng=0, against=block)


def test_the_parts_are_the_matrices_of_the_law():
    model = Hessian(g, p)
    assert model.h0() + model.h1() == model.law()
    assert model.law().subs({g: 0}) == Hessian(0, p).law() == rmt.MarchenkoPastur(p)


def test_symbols_with_any_name_and_no_assumptions():
    model = pickle.loads(pickle.dumps(Hessian(m, z)))
    assert model.lambdify("index", (m, z))([0.1, 1], 0.5) == close(Hessian([0.1, 1], 0.5).index())
    assert float(model.critical_energy().subs(z, 0.5)) == close(Hessian(0, 0.5).critical_energy())


def test_plot_of_the_index():
    model = Hessian([0.1, 1, 10], 0.5, "wigner")
    ax = rmt.plot(model, n=40, rng=0, ax=Figure().add_subplot())
    assert np.asarray(ax.lines[0].get_ydata()) == close(model.index())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hessian(-1, 1), "energy must not be negative"),
        (lambda: Hessian(1, [1, 0]), "ratio must be positive"),
        (lambda: Hessian(1, 1, "wishart"), "kind must be one of"),
        (lambda: Hessian(1, 1, ["wigner"]), "kind must be one of"),
        (lambda: Hessian([1, 2], 1).law(), "one value of energy"),
        (lambda: Hessian(e, 1).index(), "no closed form"),
        (lambda: Hessian(1e-300, 1).index(), "1e-100"),
        (lambda: Hessian(e, 1).simulate(10), "needs numbers"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()
