"""One huge eigenvalue makes round-off large. It must excuse no law, and blame none in silence."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Semicircle

LAWS = [
    Semicircle(),
    MarchenkoPastur(0.5),
    MarchenkoPastur(3),
    MarchenkoPastur(0.5) ** -1,
    MarchenkoPastur(1) ** -1,
    rmt.Uniform(0, 1),
    Atoms([0, 1]),
    Atoms([1]),
    Atoms([0]),
]


def uncentred_covariance(mean, dtype):
    X = (np.random.default_rng(0).standard_normal((600, 300)) + mean).astype(dtype)
    return X.T @ X / dtype(600)


@pytest.mark.parametrize("law", LAWS, ids=str)
@pytest.mark.parametrize("outlier", [1e7, -1e7, 1e17, 1e100])
def test_no_law_passes_beside_a_huge_eigenvalue(law, outlier):
    report = rmt.verify(law, against=np.r_[np.full(999, 7.0), outlier])
    assert not report.passed


@pytest.mark.parametrize("mean", [3, 30, 1000])
def test_an_uncentred_float32_covariance_passes_no_wrong_law(mean):
    matrix = uncentred_covariance(mean, np.float32)
    for law in (Semicircle(), MarchenkoPastur(0.25), 1.1 * MarchenkoPastur(0.5)):
        assert not rmt.verify(law, against=matrix).passed
        assert not rmt.verify(law, against=np.linalg.eigvalsh(matrix)).passed


@pytest.mark.parametrize(("mean", "dtype"), [(3, np.float32), (1000, np.float64)])
def test_the_true_law_passes_while_the_bulk_survives(mean, dtype):
    report = rmt.verify(MarchenkoPastur(0.5), against=uncentred_covariance(mean, dtype))
    assert (report.passed, report.conclusive) == (True, True)


def test_the_report_says_when_round_off_hides_the_bulk():
    report = rmt.verify(MarchenkoPastur(0.5), against=uncentred_covariance(1000, np.float32))
    assert (report.passed, report.conclusive) == (False, False)
    assert "round-off hides the bulk" in str(report)


def test_a_plain_misfit_is_not_blamed_on_round_off():
    report = rmt.verify(Semicircle(), against=uncentred_covariance(0, np.float32))
    assert (report.passed, report.conclusive) == (False, True)
    assert "round-off" not in str(report)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(0, 12), st.sampled_from([np.float32, np.float64]), st.sampled_from(LAWS[1:3]))
def test_an_outlier_of_any_size(exponent, dtype, law):
    """The true law passes or the report blames round-off, and a wider law never passes."""
    rotation = rmt.ensembles.haar(200, rng=0)
    values = law.eigenvalues(200, rng=1)
    values[-1] += 10**exponent
    matrix = (rotation * values @ rotation.T).astype(dtype)
    report = rmt.verify(law, against=(matrix + matrix.T) / 2)
    assert report.passed or "round-off hides the bulk" in str(report)
    assert not rmt.verify(law, against=report.eigenvalues / 2).passed


@pytest.mark.parametrize(
    ("law", "values"),
    [
        (rmt.Mixture([Semicircle(), Semicircle() + 1e7]), [7, 1e7]),
        (rmt.Mixture([Semicircle(), 1e7 * rmt.Uniform(1, 1.000001)]), [7, 1e7]),
        (Atoms([1, 2, 1e7]), [7, 7, 1e7]),
    ],
    ids=str,
)
def test_a_wide_gap_between_parts_excuses_nothing_within_them(law, values):
    report = rmt.verify(law, against=np.repeat(values, 150))
    assert not report.passed
    assert "round-off hides the bulk" in str(report)
    assert rmt.verify(law, n=300, rng=0).passed
