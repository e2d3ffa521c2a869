import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rmtsym as rmt
from rmtsym.models import Hessian, relu_network_hessian


def network(inputs, hidden, outputs, samples, rng, energy=1.0):
    """Weights, inputs and targets as the Hessian model takes them."""
    rng = np.random.default_rng(rng)
    W1 = rng.normal(0, (2 / inputs) ** 0.5, (hidden, inputs))
    W2 = rng.normal(0, (2 / hidden) ** 0.5, (outputs, hidden))
    X = rng.standard_normal((samples, inputs))
    Y = np.maximum(X @ W1.T, 0) @ W2.T + rng.normal(0, (2 * energy) ** 0.5, (samples, outputs))
    return W1, W2, X, Y


@settings(max_examples=15)
@given(st.tuples(*[st.integers(1, 4)] * 3), st.integers(1, 12), st.integers(0, 99))
def test_against_finite_differences(sizes, samples, seed):
    W1, W2, X, Y = network(*sizes, samples, seed)
    point = np.concatenate([W1.ravel(), W2.ravel()])
    # Between kinks the outputs are bilinear, so central differences are exact at any such step.
    step = np.abs(X @ W1.T).min() / np.abs(X).max() / 4
    steps = step * np.eye(len(point))

    def outputs(shift):
        first, second = np.split(point + shift, [W1.size])
        return np.maximum(X @ first.reshape(W1.shape).T, 0) @ second.reshape(W2.shape).T

    def loss(shift):
        return np.sum((outputs(shift) - Y) ** 2) / (2 * samples)

    jacobian = np.array([(outputs(a) - outputs(-a)).ravel() for a in steps]) / (2 * step)
    differences = [
        [loss(a + b) - loss(a - b) - loss(b - a) + loss(-a - b) for a in steps] for b in steps
    ]
    h0, h1 = relu_network_hessian(W1, W2, X, Y)
    assert 4 * step**2 * (h0 + h1) == pytest.approx(np.array(differences), abs=1e-13)
    assert h0 == pytest.approx(jacobian @ jacobian.T / samples, abs=1e-9)
    assert (h0 == h0.T).all()
    assert (h1 == h1.T).all()


def test_many_samples_average_their_hessians():
    W1, W2, X, Y = network(3, 4, 2, 2500, rng=0)
    parts = [relu_network_hessian(W1, W2, X[k::5], Y[k::5]) for k in range(5)]
    assert np.array(relu_network_hessian(W1, W2, X, Y)) == pytest.approx(np.mean(parts, axis=0))


def test_h1_fits_the_model_and_h0_does_not():
    def distance(law, values):
        return np.abs(law.cdf(values) - (np.arange(len(values)) + 0.5) / len(values)).max()

    model = Hessian(1, 0.5)
    h0, h1 = map(np.linalg.eigvalsh, relu_network_hessian(*network(20, 20, 20, 80, rng=0)))
    assert distance(model.h1(), h1) < 0.025
    assert distance(Hessian(2, 0.5).h1(), h1) > 0.05
    assert distance(model.h0(), h0) > 0.2
    assert np.sum(h0 < 1e-10) >= 20  # rescaling a hidden unit does not change the outputs
    assert h0.var() > 2 * model.h0().var()
    assert h0.mean() == pytest.approx(1, rel=0.2)


def test_unit_weights_scale_h0_and_leave_h1():
    W1, W2, X, Y = network(8, 8, 8, 30, rng=0)
    h0, h1 = relu_network_hessian(W1, W2, X, Y)
    outputs = np.maximum(X @ W1.T, 0) @ W2.T
    scaled = relu_network_hessian(2 * W1, 2 * W2, X, Y + 3 * outputs)
    assert np.array(scaled) == pytest.approx(np.array([4 * h0, h1]))


def test_containers_and_zero_inputs():
    W1, W2, X, Y = [[1, -2]], [[3], [1]], [[1, 0], [0, 0], [4, 1]], [[1, 2], [3, 4], [5, 6]]
    clean = relu_network_hessian(*(np.array(a, float) for a in (W1, W2, X, Y)))
    assert np.array_equal(relu_network_hessian(W1, np.float32(W2), pd.DataFrame(X), Y), clean)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"W1": [[1, -1]]}, r"X\[0\] is on the kink"),
        ({"W2": [[1, 1]]}, "must have the shapes"),
        ({"Y": [1]}, "must have the shapes"),
        ({"X": [[1, np.nan]]}, "X must be finite"),
        ({"X": [[1e200, 1]]}, "overflows"),
        ({"W1": np.ones((4000, 2)), "W2": np.ones((1, 4000))}, "limit is 10000"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        relu_network_hessian(**{"W1": [[1, 2]], "W2": [[1]], "X": [[1, 1]], "Y": [[0]]} | change)
