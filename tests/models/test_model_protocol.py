"""The protocol that all models share, tried on two models simple enough to know by heart."""

import copy
import pickle
from dataclasses import FrozenInstanceError, dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from matplotlib.figure import Figure

import rmtsym as rmt
from rmtsym._core.errors import InvalidTypeError, InvalidValueError
from rmtsym._core.exact import exact, positive
from rmtsym.models import Model
from rmtsym.verification import _means

a, b = sp.symbols("a b")


@dataclass(frozen=True, eq=False, repr=False)
class Sample(Model):
    """n draws of shift + scale·t, for t from a law."""

    shift: Any
    scale: Any = 1
    source: rmt.Law = rmt.Atoms([-1, 1])  # noqa: RUF009

    _rules: ClassVar = {"shift": exact, "scale": positive}
    _predictions = _plotted = ("mean", "mean_square")

    def mean(self):
        shift, scale = self._doubles("mean", "shift", "scale")
        return (shift + scale * float(self.source.mean()))[()]

    def mean_square(self):
        (scale,) = self._doubles("mean_square", "scale")
        return self.mean() ** 2 + scale**2 * float(self.source.var())

    def _simulate(self, n, rng):
        values, weights = np.array(list(self.source.atoms().items()), float).T
        draws = float(self.shift) + float(self.scale) * rng.choice(values, n, p=weights)
        return {"mean": draws.mean(), "mean_square": np.mean(draws**2)}


@dataclass(frozen=True, eq=False, repr=False)
class Wigner(Model):
    variance: Any

    _rules: ClassVar = {"variance": positive}
    _predictions = _plotted = ("law",)
    _size = 150

    def law(self):
        return rmt.Semicircle(self.variance)

    def edge(self):
        return 2 * sp.sqrt(self.variance)

    def _simulate(self, n, rng):
        return {"law": self.law().eigenvalues(n, rng)}


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_scalars_become_exact_and_arrays_are_private_copies():
    scales = np.array([1.0, 2.0])
    model = Sample(0.1, scales)
    scales[0] = 9
    assert model.shift == sp.Rational(1, 10)
    assert model.scale.tolist() == [1, 2]
    with pytest.raises(FrozenInstanceError):
        model.shift = 1


@pytest.mark.parametrize("kind", [list, tuple, np.array, np.float32, pd.Series])
def test_containers_agree(kind):
    assert Sample(0, kind([1, 2])) == Sample(0, np.array([1.0, 2.0]))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((0, -1), InvalidValueError, "scale must be positive, got -1"),
        ((0, [1, -2]), InvalidValueError, "scale must be positive, got -2"),
        (([0, np.nan],), InvalidValueError, "shift must be finite"),
        (([],), InvalidValueError, "shift must not be empty"),
        (("a",), InvalidTypeError, "shift must be a number"),
        ((None,), InvalidTypeError, "shift must be a number"),
        (([a, 1],), InvalidTypeError, "Pass one symbol"),
        (([0, 1], [1, 2, 3]), InvalidValueError, r"must broadcast.*\(2,\).*\(3,\)"),
        (([0, 1], a), InvalidValueError, "cannot be mixed with symbols"),
    ],
)
def test_bad_parameters(arguments, error, message):
    with pytest.raises(error, match=message):
        Sample(*arguments)


@pytest.mark.parametrize("scale", [sp.Integer(10) ** 400, sp.Integer(10) ** -400])
def test_an_exact_number_is_not_rounded_to_zero_or_infinity(scale):
    with pytest.raises(InvalidValueError, match="scale must be within the range of a double"):
        Sample(0, scale).mean()


@settings(max_examples=20, deadline=None, derandomize=True)
@given(mutually_broadcastable_shapes(num_shapes=2, max_dims=2, max_side=3), st.integers(0, 99))
def test_predictions_and_simulations_broadcast(shapes, seed):
    rng = np.random.default_rng(seed)
    shift, scale = (rng.uniform(1, 2, shape) for shape in shapes.input_shapes)
    model = Sample(shift, 1e-9 * scale)
    assert model.shape == np.shape(model.mean()) == shapes.result_shape
    np.testing.assert_allclose(model.simulate(5, rng)["mean"], model.mean(), rtol=1e-8, strict=True)


def test_spectra_stack_along_the_last_axis_and_repeat_with_the_seed():
    first, second = (Wigner([[1], [4]]).simulate(20, rng=3)["law"] for _ in range(2))
    assert first.shape == (2, 1, 20)
    assert np.array_equal(first, second)


@pytest.mark.parametrize("use", [Sample.mean, lambda m: m.simulate(5), rmt.verify, rmt.plot])
def test_numeric_calls_list_the_symbols_left(use):
    with pytest.raises(InvalidValueError, match="symbols a, b"):
        use(Sample(a, 1, rmt.Atoms([0, b])))


def test_subs_is_simultaneous_reaches_inside_and_checks_again():
    model = Sample(a, b, rmt.Atoms([0, a]))
    assert model.subs({a: b, b: a}) == Sample(b, a, rmt.Atoms([0, b]))
    assert model.subs({a: 2}).subs({b: 0.5}).mean() == 2.5
    assert model.subs(a, 2).subs(b, 0.5) == model.subs({a: 2, b: 0.5})
    with pytest.raises(InvalidValueError, match="scale must be positive"):
        model.subs({b: -1})
    with pytest.raises(InvalidValueError, match="not among the symbols"):
        model.subs({"a": 1})


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (Sample(a + b, b**2), lambda a, b: a + b),
        (Sample(a, 2, rmt.Atoms([0, b])), lambda a, b: a + b),
        (Sample(1, a, rmt.Atoms([0, a * b])), lambda a, b: 1 + a * a * b / 2),
    ],
)
def test_lambdify_broadcasts(model, expected):
    function, x, y = model.lambdify("mean", (a, b)), np.array([[1], [2]]), np.array([3, 4, 5])
    np.testing.assert_allclose(function(x, y), expected(x, y), strict=False)
    assert function(1, 3) == pytest.approx(expected(1, 3))
    assert function([], 3).shape == (0,)


def test_lambdify_gives_numpy_where_the_model_gives_an_exact_number():
    value = Wigner(a).lambdify("edge", a)(4)
    assert isinstance(value, np.float64)
    assert value == 4


def test_lambdify_refuses_what_it_cannot_do():
    model, p = Sample(a, b), sp.Symbol("p", positive=True)
    for name in ("median", "simulate", "subs", "shape", "_theory", None):
        with pytest.raises(InvalidValueError, match=r"one of \['mean', 'mean_square'\]"):
            model.lambdify(name, (a, b))
    for arguments in ((a,), (a, b, b), (a, b, p)):
        with pytest.raises(InvalidValueError, match="once each"):
            model.lambdify("mean", arguments)
    function = model.lambdify("mean", (a, b))
    with pytest.raises(InvalidTypeError, match="takes the arguments"):
        function(1)
    with pytest.raises(InvalidValueError, match="must broadcast"):
        function([1, 2], [1, 2, 3])
    with pytest.raises(InvalidValueError, match="scale must be positive"):
        function(1, [1, -1])
    with pytest.raises(InvalidValueError, match="as the symbol declares"):
        Sample(p).lambdify("mean", p)([1, -1])
    with pytest.raises(InvalidValueError, match="its own lambdify"):
        Wigner(a).lambdify("law", a)(1)


def test_equality_and_hash():
    models = [Sample(0), Sample([0]), Sample([1]), Sample(a), Sample(0, 1, rmt.Atoms([0, 1]))]
    for i, left in enumerate(models):
        assert [left == right for right in models] == [i == j for j in range(len(models))]
    assert len({*models, *map(replace, models)}) == len(models)
    assert Sample(1) != Wigner(1)


def test_copies_stay_frozen():
    model = rmt.models.RandomFeatures(rmt.activations.relu, 0.5, [1, 2], 0.1)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model, protocol=4))):
        assert twin == model
        assert not twin.psi.flags.writeable


def test_printing():
    model = Sample(np.zeros((2, 3)), 0.5)
    assert repr(model) == "Sample(shift=[2 × 3 array], scale=1/2, source=Atoms([-1, 1]))"
    assert r"\text{scale} & \frac{1}{2}" in model._repr_latex_()


def test_verify_checks_each_case_and_finds_the_wrong_one():
    report = rmt.verify(Sample([1, 2]), rng=0)
    assert report.passed
    assert len(report.checks) == 4
    wrong = rmt.verify(Sample([1, 2.1]), rng=0, against=Sample([1, 2]))
    assert [c.name for c in wrong.checks if not c.passed] == ["mean[1]", "mean_square[1]"]


@pytest.mark.parametrize("unit", [1e-100, 1e-15, 1e100])
def test_the_verdict_does_not_depend_on_the_unit(unit):
    truth = Sample(unit, unit)
    assert rmt.verify(truth, rng=0)
    wrong = rmt.verify(Sample(1.2 * unit, unit), rng=0, against=truth)
    assert not any(check.passed for check in wrong.checks)


def test_verify_compares_a_law_by_ranks():
    assert rmt.verify(Wigner(1), trials=4, rng=0)
    assert not rmt.verify(Wigner(1.2), trials=4, rng=0, against=Wigner(1))


def test_the_threshold_is_students_bound_plus_the_allowance():
    check = _means.compare("x", 1.0, np.array([1.0, 2, 3, 4, 5]), 0.25)
    assert (check.simulated, check.statistic) == (3, 2)
    assert check.threshold == pytest.approx(8.610 * np.sqrt(0.5) + 0.25, rel=1e-4)  # from a table


def test_verify_refuses_what_it_cannot_judge():
    with pytest.raises(InvalidValueError, match="trials must be at least 3"):
        rmt.verify(Sample(1), trials=2)
    with pytest.raises(rmt.TooLargeError, match="32 cases"):
        rmt.verify(Sample(np.arange(33)))
    with pytest.raises(InvalidValueError, match="no simulation can confirm"):
        _means.compare("x", np.inf, np.ones(5), 0.0)
    with pytest.raises(InvalidValueError, match="a dict with 'mean'"):
        rmt.verify(Sample(1), n=5, against=Wigner(1))


def test_plot_sorts_the_curve_and_puts_simulations_on_it(ax):
    rmt.plot(Sample([3, 1, 2], 1e-9), n=10, rng=0, ax=ax)
    curve, points = ax.lines[:2]
    assert (ax.get_xlabel(), curve.get_label()) == ("shift", "mean")
    np.testing.assert_allclose(curve.get_xydata(), [[1, 1], [2, 2], [3, 3]])
    np.testing.assert_allclose(points.get_xydata(), curve.get_xydata())


def test_a_logarithmic_plot_leaves_out_zeros(ax):
    rmt.plot(Sample([0, 1, 2]), n=10, rng=0, ax=ax, log=True)
    assert ax.lines[0].get_ydata().mask.tolist() == [True, False, False]


def test_a_report_is_drawn_with_its_own_eigenvalues(ax):
    rmt.plot(rmt.verify(Wigner(1), n=40, trials=3, rng=0), ax=ax)
    assert ax.patches[0].get_label() == "simulation, n = 40"
    assert ax.lines[0].get_xdata().max() == 2


def test_a_report_of_numbers_is_drawn_as_shares_of_its_thresholds(ax):
    report = rmt.verify(Sample(1.2), rng=0, against=Sample(1))
    rmt.plot(report, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [
        c.statistic / c.threshold for c in report.checks
    ]


def test_a_model_with_a_law_is_drawn_as_a_spectrum(ax):
    assert rmt.plot(Wigner(1), n=30, rng=0, ax=ax).get_xlabel() == "eigenvalue"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Sample(1), "a list of values for one of shift, scale"),
        (Sample([1, 2], [1, 2]), "one parameter that is a list"),
        (Sample([[1, 2]]), "one parameter that is a list"),
        (Wigner([1, 2]), "one spectrum at a time"),
    ],
)
def test_plot_refuses_what_it_cannot_draw(ax, model, message):
    with pytest.raises(InvalidValueError, match=message):
        rmt.plot(model, n=10, ax=ax)
