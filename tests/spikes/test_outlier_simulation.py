"""Spikes against simulated matrices, each with a wrong twin that must fail."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm, ttest_ind

import rmtsym as rmt
from rmtsym.spikes import additive, multiplicative, population, signal_plus_noise
from rmtsym.spikes._draws import updated

MP, WIGNER = rmt.MarchenkoPastur, rmt.Semicircle()
PAIR = rmt.Atoms([1, 9])
CLUSTERS = rmt.Atoms([-2, 2]) + rmt.Semicircle(0.25)


def recorded(spike, n, trials):
    """One set of trials, as something to verify several claims against."""
    rng = np.random.default_rng(0)
    runs = [spike.simulate(n, rng) for _ in range(trials)]

    def verify(claim):
        replay = iter(runs)
        return rmt.verify(claim, n, trials, against=lambda n, rng: next(replay))

    return verify


@pytest.mark.parametrize(
    ("spike", "wrong"),
    [
        (additive(WIGNER, -3), {"strength": -3.2}),
        (additive(WIGNER, 0.5), {"strength": 1.6}),
        (additive(MP(4), 0.5), {"strength": 0.6}),
        (additive(CLUSTERS, 3, gap=0), {"strength": 4}),
        (additive(rmt.Atoms([1]), 2), {"strength": 2.1}),
        (additive(rmt.Uniform(1, 2), 1), {"strength": 1.1}),
        (multiplicative(MP(0.25), -0.85), {"strength": -0.82}),
        (multiplicative(MP(2), 6), {"strength": 7.5}),
        (multiplicative(MP(2), -0.5), {"strength": 0.5}),
        (multiplicative(CLUSTERS + 4, 2, gap=0), {"strength": 3.5}),
        (multiplicative(rmt.CompoundFreePoisson(2, [0.25, 1]), 3), {"strength": 3.5}),
        (signal_plus_noise(2, 6), {"snr": 6.7}),
        (signal_plus_noise(1e-6, 0.01), {"snr": 0.011}),
        (signal_plus_noise(0.5, 4, noise=rmt.Uniform(1, 2) ** 2), {"snr": 4.5}),
        (population(PAIR, 0.1, 4), {"value": 4.3}),
        (population(PAIR, 2, 40), {"value": 47}),
        (population(PAIR, 0.8, 5), {"ratio": 0.1}),
    ],
    ids=str,
)
def test_each_spike_verifies_and_its_twin_fails(spike, wrong):
    verify = recorded(spike, 160, 40)
    assert (report := verify(spike)), report
    assert not verify(replace(spike, **wrong))


@pytest.mark.parametrize(
    "spike",
    [
        additive(WIGNER, [4, 2.5, 2.5, -2, 0.3], together=True),
        additive(MP(4), [1, 9, -1], together=True),
        multiplicative(MP(0.25), [-0.8, 2, 5], together=True),
        signal_plus_noise(0.5, [3, 8, 0.2], together=True),
        population(PAIR, 0.1, [4, 0.3, 20], together=True),
    ],
    ids=str,
)
def test_several_spikes_in_one_matrix(spike):
    verify = recorded(spike, 200, 20)
    assert (report := verify(spike)), report
    strengths = getattr(spike, spike._strength)
    assert not verify(replace(spike, **{spike._strength: strengths[::-1]}))
    run = spike.simulate(200, rng=1)
    assert run["eigenvalues"].shape == (200,)
    assert np.isin(run["location"][[0, -1]], run["eigenvalues"]).all()


def test_a_sweep_has_a_matrix_for_each_strength():
    spike = additive(WIGNER, [0, 1, 3])
    assert spike.simulate(50, rng=0)["eigenvalues"].shape == (3, 50)
    assert rmt.verify(spike, n=150, rng=0)


def gaussian(rng, beta, *shape):
    parts = rng.standard_normal((beta, *shape)) / np.sqrt(beta)
    return parts[0] if beta == 1 else parts[0] + 1j * parts[1]


def gram(y):
    return y.conj().swapaxes(1, 2) @ y


def wigner(rng, beta, trials, n):
    x = gaussian(rng, beta, trials, n, n)
    return (x + x.conj().swapaxes(1, 2)) / np.sqrt(2 * n) + np.diag(4.0 * (np.arange(n) == 0))


def covariance(rng, beta, trials, n, rest=(1,)):
    variances = np.r_[15, np.resize(rest, n - 1)]
    return gram(gaussian(rng, beta, trials, 2 * n, n) * np.sqrt(variances / (2 * n)))


def rectangular(rng, beta, trials, n):
    y = gaussian(rng, beta, trials, n // 2, n) / np.sqrt(n // 2)
    y[:, 0, 0] += 3
    return gram(y)


@pytest.mark.parametrize("beta", [1, 2])
@pytest.mark.parametrize(
    ("spike", "draw"),
    [
        (additive(WIGNER, 4), wigner),
        (multiplicative(MP(0.5), 14), covariance),
        (population(rmt.Atoms([1, 3]), 0.5, 15), lambda *a: covariance(*a, rest=(1, 3))),
        (signal_plus_noise(2, 9), rectangular),
    ],
    ids=["wigner", "covariance", "population", "rectangular"],
)
def test_the_fluctuation_of_real_and_complex_data(spike, draw, beta):
    """On matrices built from their definitions. The other β is off by √2, and fails."""
    n, trials = 40, 1000
    top = np.linalg.eigvalsh(draw(np.random.default_rng(0), beta, trials, n))[:, -1]
    spread = np.sqrt(n) * top.std()
    tolerance = 3.3 / np.sqrt(2 * trials) + 1 / n  # chance, and finite size
    assert spread == pytest.approx(spike.fluctuation(beta), rel=tolerance)
    assert spread != pytest.approx(spike.fluctuation(3 - beta), rel=tolerance)
    scores = np.sqrt(n) * np.abs(top - spike.location()) / spike.fluctuation(beta)
    assert np.mean(scores < norm.isf(0.05)) == pytest.approx(0.9, abs=0.04)


def test_verify_can_reject_a_fluctuation():
    spike = additive(WIGNER, 4)

    def as_if_complex(n, rng):
        run = spike.simulate(n, rng)
        return run | {"fluctuation": run["fluctuation"] / np.sqrt(2)}

    report = rmt.verify(spike, n=60, trials=400, rng=0, against=as_if_complex)
    assert [check.name for check in report.checks if not check.passed] == ["fluctuation"]


def test_the_weighted_model_from_its_definition():
    def weighted(n, rng):
        """T X S Xᵀ T/samples, whose eigenvalues are those of S^½ Xᵀ T² X S^½/samples."""
        rows = np.sqrt(np.resize([0.5, 2], 2 * n))[:, None] * rng.standard_normal((2 * n, n))
        rows[:, 0] *= 2
        return np.linalg.eigvalsh(rows.T @ rows / (2 * n))[-1]

    rng = np.random.default_rng(0)
    top = np.array([weighted(100, rng) for _ in range(300)])
    spike = multiplicative(rmt.CompoundFreePoisson(2, [0.25, 1]), 3)
    assert top.mean() == pytest.approx(spike.location(), rel=0.025)
    assert top.mean() != pytest.approx(multiplicative(MP(0.5, 1.25), 3).location(), rel=0.025)


def axes():
    return Figure().add_subplot()


def test_a_plot_marks_every_outlier():
    spike = additive(CLUSTERS, [4, -4], together=True)
    ax = rmt.plot(spike, n=300, rng=0, ax=axes())
    marks = {artist.get_label(): artist for artist in [*ax.lines, *ax.collections]}
    predicted = np.sort([segment[0, 0] for segment in marks["predicted outlier"].get_segments()])
    inner = replace(spike, gap=0).location()
    np.testing.assert_allclose(predicted, np.sort([*spike.location(), *inner]))
    simulated = marks["outside the bulk"].get_xdata()
    assert np.abs(predicted[:, None] - simulated).min(axis=1).max() < 0.4
    assert ax.get_xlim()[1] > predicted[-1]


def test_a_sweep_and_a_report_plot_too():
    ax = rmt.plot(signal_plus_noise(0.5, np.linspace(0, 3, 50)), n=60, rng=0, ax=axes())
    assert ax.get_xlabel() == "snr"
    report = rmt.verify(additive(WIGNER, 0.3), n=60, rng=0)
    labels = rmt.plot(report, rng=0, ax=axes()).get_legend_handles_labels()[1]
    assert "theory" in labels
    assert "predicted outlier" not in labels


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("rank", [0, 3, 7])
def test_an_update_of_rank_one_against_a_dense_matrix(sign, rank):
    rng = np.random.default_rng(0)
    diagonal, columns = np.sort(rng.standard_normal(8)), rng.standard_normal((8, 5))
    for value, vector, w in zip(
        *(a.T for a in (*updated(diagonal, columns, sign, rank), columns)), strict=True
    ):
        values, vectors = np.linalg.eigh(np.diag(diagonal) + sign * np.outer(w, w))
        assert value == pytest.approx(values[rank], abs=1e-13)
        assert abs(vector @ vectors[:, rank]) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    "spike",
    [
        additive(CLUSTERS, -3, gap=0),
        multiplicative(MP(2), 3),
        signal_plus_noise(1.5, 3),
        population(PAIR, 0.1, 4),
        population(PAIR, 2, 30),
    ],
    ids=str,
)
def test_many_directions_measure_what_whole_matrices_do(spike):
    """At a size so small that the limit is no guide, and with a number of samples to round."""
    rng = np.random.default_rng(0)
    dense = [spike.simulate(13, rng) for _ in range(300)]
    quick = [spike._trial(13, rng) for _ in range(100)]
    for name in quick[0]:
        assert ttest_ind([r[name] for r in dense], [r[name] for r in quick]).pvalue > 1e-3


def test_an_outlier_is_conclusive_by_default():
    assert rmt.verify(additive(WIGNER, 3), rng=0).conclusive
