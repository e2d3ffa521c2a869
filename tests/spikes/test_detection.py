import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import rmtsym as rmt
from rmtsym.spikes import detect
from rmtsym.spikes._components import signal
from rmtsym.spikes._components.remainder import Remainder
from rmtsym.verification._formulas.spikes import FORMULAS


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def spiked(shape, strengths, seed=0):
    """The true directions are the first axes, and the noise has the variance 4."""
    x = 2 * noise(shape, seed)
    x[:, : len(strengths)] *= np.sqrt(1 + np.array(strengths))
    return x + 7


def quietly(x, alpha=0.01):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return detect(x, alpha)


def within_sampling_error(alarms, alpha):
    return abs(np.mean(alarms) - alpha) < 3.5 * np.sqrt(alpha * (1 - alpha) / len(alarms))


@pytest.mark.parametrize(
    ("shape", "trials"), [((3, 2), 400), ((21, 5), 500), ((6, 300), 400), ((150, 110), 200)]
)
def test_false_alarms_on_pure_noise(shape, trials):
    found = [quietly(1e-3 * x + 5, 0.1) for x in noise((trials, *shape))]
    assert within_sampling_error([f.count > 0 for f in found], 0.1)
    assert np.mean([f.bulk_fits for f in found]) > 0.99
    if min(shape) > 3:
        assert np.mean([f.trusted for f in found]) > 0.98
        assert np.mean([f.noise_variance for f in found]) == pytest.approx(1e-6, rel=0.05)


def test_false_alarms_beside_strong_components():
    counts = np.array([quietly(spiked((30, 12), [900, 400], k), 0.1).count for k in range(400)])
    assert counts.min() == 2
    assert within_sampling_error(counts > 2, 0.1)


def test_false_alarms_with_heavier_tails(monkeypatch):
    data = np.random.default_rng(0).laplace(size=(400, 120, 30))
    assert within_sampling_error([quietly(x, 0.1).count > 0 for x in data], 0.1)
    monkeypatch.setattr(Remainder, "excess_kurtosis", lambda _: 0)
    assert not within_sampling_error([quietly(x, 0.1).count > 0 for x in data[:200]], 0.1)


@pytest.mark.parametrize("shape", [(400, 200), (150, 450)])
def test_strengths_and_overlaps_are_unbiased(shape):
    true = np.array([12, 5])
    found = [detect(spiked(shape, true, seed), 1e-4) for seed in range(30)]
    assert {f.count for f in found} == {2}

    def unbiased(errors):
        return (abs(np.mean(errors, 0)) < 4 * np.std(errors, 0) / np.sqrt(len(errors))).all()

    assert unbiased([f.noise_variance - 4 for f in found])
    assert unbiased([f.strengths - true for f in found])
    assert not unbiased([f.eigenvalues[:2] / 4 - 1 - true for f in found])
    # Two outliers mix a little, so each is measured against the plane of both directions.
    measured = np.array([(f.components[:, :2] ** 2).sum(axis=1) for f in found])
    assert unbiased([f.overlaps for f in found] - measured)
    assert not unbiased([1 - shape[1] / shape[0] / f.strengths**2 for f in found] - measured)


@pytest.mark.parametrize("shape", [(401, 100), (101, 200)])
def test_it_inverts_the_spiked_population(shape):
    found = detect(spiked(shape, [20, 8]))
    spike = rmt.spikes.population(
        rmt.Atoms([1]), found.features / found.samples, 1 + found.strengths
    )
    assert spike.location() * found.noise_variance == pytest.approx(found.eigenvalues[:2], 1e-10)
    assert spike.overlap() == pytest.approx(found.overlaps, 1e-10)


def test_a_component_below_the_transition_is_not_found():
    assert detect(spiked((800, 200), [0.25])).count == 0
    assert detect(spiked((800, 200), [1.2])).count == 1


@pytest.mark.parametrize("shape", [(40, 10), (300, 120)])
def test_the_threshold_is_where_the_verdict_turns(shape):
    x = noise(shape)
    found = detect(x)
    left, values, right = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    assert found.eigenvalues == pytest.approx(np.linalg.eigvalsh(np.cov(x.T))[::-1])
    for factor, count in (1 - 1e-6, 0), (1 + 1e-6, 1):
        values[0] = np.sqrt(factor * found.threshold * found.samples)
        moved = detect(left * values @ right)
        assert moved.count == count
    assert moved.p_values == pytest.approx([0.01], rel=1e-3)


@settings(max_examples=10)
@given(st.integers(3, 40), st.integers(2, 40), st.floats(-100, 100), st.integers(0, 99))
def test_units_and_order_do_not_matter(rows, columns, exponent, seed):
    x, unit = spiked((rows, columns), [50], seed), 10**exponent
    first, second = quietly(x), quietly(-unit * x[::-1, ::-1])
    assert first.count == second.count < min(rows - 1, columns)
    assert second.noise_variance / unit**2 == pytest.approx(first.noise_variance)
    assert second.strengths == pytest.approx(first.strengths)
    assert ((first.overlaps >= 0) & (first.overlaps <= 1) & (first.p_values < 0.01)).all()


def test_constant_columns_are_left_out():
    x = spiked((200, 30), [6])
    plain, padded = detect(x), detect(np.hstack([np.full((200, 40), 0.1), x]))
    assert repr(plain) == repr(padded)
    assert padded.components[:, 40:] == pytest.approx(plain.components)
    assert not padded.components[:, :40].any()


@pytest.mark.parametrize("dtype", [float, np.float32])
def test_rows_that_sum_to_zero_lose_one_dimension(dtype):
    x = noise((5000, 10))
    found = detect((x - x.mean(axis=1, keepdims=True)).astype(dtype))
    assert (found.count, found.features) == (0, 9)
    assert found.noise_variance == pytest.approx(1, abs=0.03)


def test_containers_agree_and_are_left_alone():
    x = np.rint(10 * spiked((100, 20), [9]))
    before, found = x.copy(), detect(x)
    for data in x.tolist(), x.astype(np.int16), x.astype(np.float32), pd.DataFrame(x), x + 1e12:
        assert detect(data).strengths == pytest.approx(found.strengths, rel=1e-5)
    assert np.array_equal(x, before)
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    with pytest.raises(ValueError, match="read-only"):
        found.strengths[0] = 0


def with_a_typing_error():
    x = noise((300, 40))
    x[17, 5] = 100
    return x


@pytest.mark.parametrize(
    ("x", "reason"),
    [
        (noise((1000, 100)) * np.linspace(0.8, 1.2, 100), "not white"),
        (noise((500, 101))[:, 1:] + 0.3 * noise((500, 101))[:, :-1], "not white"),
        (noise((1000, 6)) * [1, 2, 4, 8, 16, 32], "Only 1 of 6"),
        (np.random.default_rng(0).lognormal(size=(300, 100)), "heavy tails"),
        (with_a_typing_error(), r"entry at \[17, 5\]"),
    ],
)
def test_it_warns_when_the_count_cannot_be_trusted(x, reason):
    with pytest.warns(UserWarning, match=reason) as caught:
        found = detect(x, noise="white")
    assert caught[0].filename == __file__
    assert found.count > 0
    assert not found.trusted
    assert "Not to be trusted" in repr(found)
    assert not found.bulk_fits or reason not in ("not white", "Only 1 of 6")


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("shape", [(400, 80), (61, 60), (50, 200)])
def test_plot(shape, log):
    found = detect(spiked(shape, [40, 20]))
    ax = rmt.plot(found, ax=Figure().add_subplot(), log=log)
    curve, threshold, outliers = ax.lines
    x, density = curve.get_data()
    assert np.trapezoid(density, np.log10(x) if log else x) == pytest.approx(1, abs=0.03)
    assert threshold.get_xdata()[0] == found.threshold
    assert np.array_equal(outliers.get_xdata(), found.eigenvalues[:2])


@pytest.mark.parametrize(
    ("x", "alpha", "message"),
    [
        ([[1, 2], [3, np.nan], [5, 1]], 0.01, r"nan at index \[1, 1\]"),
        (noise((2, 50)), 0.01, "at least 3 samples"),
        (noise(50), 0.01, "must be a matrix"),
        (np.ones((9, 4)), 0.01, "not constant, got 0 of 4"),
        (np.ones((9, 0)), 0.01, "not constant"),
        (noise((50, 3)) @ noise((3, 20)), 0.01, "rank 3 .* no noise"),
        (np.float32(noise((50, 3)) @ noise((3, 20))), 0.01, "rank 3 .* no noise"),
        (pd.DataFrame({"a": [1, 2, 3], "b": list("xyz")}), 0.01, "numbers"),
        (1e200 * noise((5, 5)), 0.01, "Rescale"),
        (noise((5, 5)), 5, "alpha must be between"),
        (noise((5, 5)), "0.05", "alpha must be a number"),
    ],
)
def test_bad_input(x, alpha, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        detect(x, alpha)


def test_the_catalogue_entry_fails_if_strengths_keep_their_bias(monkeypatch):
    derived, report = FORMULAS["detection"].run(0)
    assert "(c + theta)*(theta + 1)/theta" in derived
    assert report.passed
    monkeypatch.setattr(signal, "strengths", lambda locations, ratio: locations - 1)
    assert not FORMULAS["detection"].run(0)[1].passed
