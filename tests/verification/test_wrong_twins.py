"""A conclusive pass keeps its promise: every prediction that is wrong by that much fails."""

import pytest
import sympy as sp

import rmtsym as rmt
from rmtsym.models import GradientFlow, LaplacianClustering
from rmtsym.verification import _trials
from rmtsym.verification._formulas import FORMULAS
from tests.models.clustering_cases import two, u

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _simulate_each_trial_once(monkeypatch):
    """The twins meet the same simulations as the truth, which need not be run again."""
    seeded, results = _trials._seeded, {}

    def remembered(trial, seed):
        if (key := (trial.args[-1], *seed)) not in results:  # the last argument is n
            results[key] = seeded(trial, seed)
        return results[key]

    monkeypatch.setattr(_trials, "_seeded", remembered)


def verify_twin(model, error, names=None, **options):
    """With these predictions, by default all, off by a relative error. A 0 moves on its scale."""
    wrong = {
        name: value if names and name not in names else moved(model, name, value, error)
        for name, value in model._theory().items()
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(model), "_theory", lambda self: wrong)
        return rmt.verify(model, rng=0, **options)


def moved(model, name, value, error):
    if isinstance(value, rmt.Law) or value:
        return (1 + error) * value
    return abs(error) * (model._scale(name) or model.test_error())


def assert_every_row_sees(error, report):
    for signed in (error, -error):
        if isinstance(report.subject, rmt.Law):
            twin = rmt.verify((1 + signed) * report.subject, against=report.eigenvalues)
        elif isinstance(report.subject, rmt.PlaneLaw):
            twin = rmt.verify(report.subject, against=report.eigenvalues / (1 + signed))
        else:
            twin = verify_twin(report.subject, signed, n=report.n, trials=report.trials)
        assert not [check for check in twin.checks if check.threshold and check.passed], twin


@pytest.mark.parametrize("name", FORMULAS)
def test_each_entry_of_the_catalogue_sees_a_quarter(name):
    _, report = FORMULAS[name].run(0)
    assert (report.passed, report.conclusive) == (True, True), report
    assert_every_row_sees(0.25, report)


@pytest.mark.parametrize(
    "model",
    [
        rmt.spikes.additive(rmt.Semicircle(), 2),
        rmt.spikes.multiplicative(rmt.MarchenkoPastur(0.25), 3),
        GradientFlow(0.5, 0.5, 0.1),
        LaplacianClustering(sp.exp(-u / 8), two(13), 2),
    ],
    ids=["additive", "multiplicative", "gradient flow", "clustering"],
)
def test_a_tolerance_of_five_percent(model):
    report = rmt.testing.assert_verified(model, tolerance=0.05, rng=0)
    assert report.resolution < 0.05
    assert_every_row_sees(0.05, report)
    weakest = max(report.checks, key=lambda check: check.resolution)
    assert not verify_twin(model, 0.05, [weakest.name], tolerance=0.05).passed
