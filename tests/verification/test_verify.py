import joblib
import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_array_equal
from scipy.stats import ks_1samp

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, RankOne, Semicircle

w = sp.Symbol("w")


@pytest.mark.parametrize(
    "law",
    [Semicircle(), *map(MarchenkoPastur, (0.5, 1, 2)), Atoms([1, 3, 7]), RankOne(2, 1000)],
    ids=str,
)
def test_an_error_of_five_percent_in_scale_is_caught(law):
    report = rmt.verify(law, rng=0)
    assert (report.n, report.trials, report.passed) == (1000, 4, True)
    assert report.statistic < report.threshold
    for scale in (0.95, 1.05):
        assert not rmt.verify(scale * law, against=report.eigenvalues).passed


def test_false_alarms_are_rare():
    law = MarchenkoPastur(2)
    assert sum(not rmt.verify(law, n=100, rng=seed).passed for seed in range(200)) <= 1


def test_it_catches_what_a_kolmogorov_smirnov_test_passes():
    eigenvalues, twin = Semicircle().eigenvalues(500, rng=0), 1.05 * Semicircle()
    assert ks_1samp(eigenvalues, twin.cdf).pvalue > 0.5
    assert not rmt.verify(twin, against=eigenvalues).passed


def test_independent_draws_are_not_eigenvalues():
    assert not rmt.verify(Semicircle(), against=Semicircle().rvs(2000, rng=0)).passed


def test_the_mass_of_an_atom_is_checked():
    assert not rmt.verify(MarchenkoPastur(2), 400, rng=0, against=MarchenkoPastur(2.1)).passed
    assert not rmt.verify(Atoms([0, 1]), 400, against=Atoms([0, 1], [0.45, 0.55])).passed


@pytest.mark.parametrize("entries", ["rademacher", "uniform"])
def test_universality(entries):
    law = MarchenkoPastur(0.5) + Semicircle(0.2)
    report = rmt.testing.assert_verified(law, n=400, rng=0, entries=entries)
    assert not rmt.verify(1.05 * law, against=report.eigenvalues).passed


def test_every_form_of_against():
    claim = rmt.from_r_transform(w, w)
    matrix = rmt.ensembles.goe(300, rng=0)
    values = np.linalg.eigvalsh(matrix)
    sources = [Semicircle(), rmt.ensembles.gue, Semicircle().eigenvalues, matrix]
    for source in (*sources, values, list(values[::-1]), values.astype(np.float32)):
        assert rmt.verify(claim, n=300, rng=0, against=source).passed
        assert not rmt.verify(1.05 * claim, n=300, rng=0, against=source).passed


@pytest.mark.parametrize("subject", [MarchenkoPastur(2), rmt.models.LinearRidge(2, 1)], ids=str)
def test_threads_do_not_change_the_result(subject):
    alone = rmt.verify(subject, n=40, trials=7, rng=3)
    with joblib.parallel_config(backend="threading"):
        for workers in (2, 5):
            shared = rmt.verify(subject, n=40, trials=7, rng=3, n_jobs=workers)
            assert shared.checks == alone.checks
            assert_array_equal(shared.eigenvalues, alone.eigenvalues)


@pytest.mark.slow
def test_processes_do_not_change_the_result(capsys):
    law = Atoms([1, 2]) + Semicircle()
    alone = rmt.verify(law, n=60, rng=3)
    shared = rmt.verify(law, n=60, rng=3, n_jobs=2, progress=True)
    assert_array_equal(alone.eigenvalues, shared.eigenvalues)
    assert "4/4" in capsys.readouterr().err


def test_a_failure_shows_its_table():
    with pytest.raises(AssertionError, match=r"(?s)FAILED: Semicircle\(2\).*rank displacement"):
        rmt.testing.assert_verified(Semicircle(2), n=200, rng=0, against=Semicircle())


@pytest.mark.parametrize("method", ["moment", "cdf", "stieltjes"])
def test_check_law_notices_a_broken_method(method, monkeypatch):
    sound = getattr(rmt.Law, method)
    monkeypatch.setattr(rmt.Law, method, lambda law, x: sound(law, x) * (1 + 1e-8))
    with pytest.raises(AssertionError):
        rmt.testing.check_law(MarchenkoPastur(0.5))


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        (rmt.from_r_transform(w, w), {}, "against="),
        (Semicircle(w), {}, "symbols w"),
        ("Semicircle", {}, "takes a law or a model"),
        (Semicircle(), {"trials": 0}, "trials must be at least 1"),
        (Semicircle(), {"trials": 10**12}, "trials is 1000000000000, and the limit"),
        (Semicircle(), {"entries": "cauchy"}, "entries must be one of"),
        (Semicircle(), {"against": [[0, 1], [2, 0]]}, "symmetric"),
        (Semicircle(), {"against": [1j, 1]}, "real eigenvalues"),
        (Semicircle(), {"against": [np.nan, 1]}, "finite"),
        (MarchenkoPastur(1000), {"n": 50}, "too few"),
    ],
)
def test_bad_input(subject, options, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        rmt.verify(subject, **options)


def test_the_multiprocessing_backend_gives_the_serial_report():
    alone = rmt.verify(Semicircle(), n=40, rng=3)
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        assert rmt.verify(Semicircle(), n=40, rng=3).checks == alone.checks


def test_the_multiprocessing_backend_takes_a_lambda():
    options = {"n": 40, "rng": 3, "against": lambda n, rng: rmt.ensembles.goe(n, rng)}
    alone = rmt.verify(Semicircle(), **options)
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        assert rmt.verify(Semicircle(), **options).checks == alone.checks
