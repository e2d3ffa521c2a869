"""Activations inside expressions: Gaussian equivalence, against the real networks."""

import pickle

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from sympy import Identity, Trace, sqrt

import rmtsym as rmt
from benchmarks.random_expressions import by_theorem, drawn
from rmtsym import activations as act
from tests.matrices.test_kinds import assert_verified, close
from tests.matrices.theorem_cases import Sigma, beta, case, d, m, n, ridge, risk, sigma

slow = pytest.mark.slow
k, phi, psi, gain = sp.symbols("k phi psi gain", positive=True)
t, t1, t2, x = sp.symbols("t t1 t2 x")
X, W = rmt.GaussianMatrix("X", n, d), rmt.GaussianMatrix("W", d, m)
H, RATIOS, SQUARE = X @ W / sqrt(d), {d / n: phi, d / m: psi}, {d / n: 1, d / m: 1}


def centred(activation, tau=1):
    mean = activation.coefficients(sp.S(tau)).mean
    return rmt.Activation(activation(x) - mean, x)


def resolvent(features, penalty=0.1):
    return (features @ features.T / features.cols + penalty * Identity(features.rows)).inv()


def mean_of(matrix):
    return Trace(matrix) / matrix.rows


def prediction_error(network, root=None, signal=None):
    """Kernel ridge regression on a network's features, on k new samples."""
    train, test = (z if root is None else z @ root for z in (X, rmt.GaussianMatrix("T", k, d)))
    signal = rmt.GaussianMatrix("b", d, 1) / sqrt(d) if signal is None else signal
    y, features = train @ signal + sigma * rmt.GaussianMatrix("e", n, 1), network(train)
    labels = test @ signal + sigma * rmt.GaussianMatrix("f", k, 1)
    miss = network(test) @ features.T @ resolvent(features, ridge) @ y / features.cols - labels
    return Trace(miss.T @ miss) / k


def one_layer(activation):
    return lambda data: activation(data @ W / sqrt(d))


def layers(activation, widths):
    def network(data):
        for depth, width in enumerate(widths):
            weights = rmt.GaussianMatrix(f"W{depth}", data.cols, width)
            data = activation(data @ weights / sqrt(data.cols))
        return data

    return network


# ---- Random features


def test_the_two_traces_of_random_features():
    """The equations are those of Adlam & Pennington 2020."""
    q = resolvent(act.relu(H), ridge)
    system = rmt.derive({t1: mean_of(q), t2: mean_of(X @ X.T @ q / d)}, RATIOS)
    values, eta, zeta = {phi: 0.5, psi: 0.25, ridge: 0.1}, 0.5 - 1 / (2 * np.pi), 0.25
    a, b = system.solve(values).values()
    linear = zeta * a * b * (1 - 0.1 * a)
    assert 0.5 / 0.25 * (zeta * a * b + 0.5 * (b - a)) == close(linear)
    assert 0.5 * (a - b) * ((eta - zeta) * a + zeta * b) == close(linear)
    at = values | {t1: a, t2: b}
    assert [float(e.xreplace(at)) for e in system.equations] == pytest.approx([0, 0], abs=1e-10)


@pytest.mark.parametrize("name", ["relu", "tanh", pytest.param("abs", marks=slow)])
def test_the_test_error_equals_that_of_the_model(name):
    activation = getattr(act, name)
    system = rmt.derive({risk: prediction_error(one_layer(activation))}, RATIOS | {k / n: 1})
    values = {phi: 0.5, psi: np.array([[2], [0.25]]), ridge: np.array([0, 1e-3, 1]), sigma: 0.5}
    model = rmt.models.RandomFeatures(activation, 0.5, values[psi], values[ridge], 0.25)
    assert system.solve(values)[risk] == close(model.test_error())
    point = {phi: 0.5, psi: 0.25, ridge: 1, sigma: 0.5}
    assert by_theorem(system, point)[0][risk] == close(model.test_error()[1, 2])
    assert len(system.fixed_point) == 1
    assert len(str(system.formulas[risk])) < 450


def test_the_system_shows_its_equivalent():
    system = rmt.derive({t: mean_of(resolvent(act.relu(H)))}, RATIOS)
    mu1, mu2 = system.definitions
    assert system.definitions[mu1] == sp.S.Half
    assert (system.definitions[mu2] ** 2).equals(sp.Rational(1, 4) - 1 / (2 * sp.pi))
    ((written, linear),) = system.gaussian_equivalents.items()
    assert written == act.relu(H) == H.applyfunc(act.relu)
    assert linear.doit() == mu1 * H + mu2 * rmt.GaussianMatrix("Theta", n, m)
    assert r"\operatorname{relu}" in system.latex()


def test_sympy_functions_and_numpy_functions_serve_too():
    forms = act.tanh(H), H.applyfunc(sp.tanh), rmt.Activation(np.tanh)(H), act.tanh(H.T).T
    forms += H.applyfunc(lambda z: sp.tanh(z)), H.applyfunc(np.tanh)
    found = [rmt.derive({t: mean_of(resolvent(f))}, SQUARE).solve()[t] for f in forms]
    assert found == close([found[0]] * 6)


def test_the_variance_is_derived():
    """A gain, a covariance and the layer before all set the variance inside an activation."""
    values, square = case(60, m=40), act.erf.coefficients
    scaled = act.erf(gain * X @ sqrt(Sigma) @ W / sqrt(d))
    deep = act.sin(scaled @ rmt.GaussianMatrix("V", m, m) / sqrt(m))
    system = rmt.derive({t1: mean_of(scaled @ scaled.T / m), t2: mean_of(deep @ deep.T / m)})
    gains = np.array([0.5, 2])
    found = system.solve(values | {Sigma: 3 * values[Sigma], gain: gains})
    assert found[t1] == close(first := square(3 * gains**2).second_moment)
    assert found[t2] == close((1 - np.exp(-2 * first)) / 2)


def test_a_general_covariance():
    """The oracle is the linear model with the coefficients at τ = tr Σ/d."""
    values = case(60, m=50) | {k: 10}
    values[Sigma] = 2 * values[Sigma]
    system = rmt.derive({risk: prediction_error(one_layer(act.tanh), sqrt(Sigma), beta)})
    own, data = act.tanh.coefficients(2), X @ sqrt(Sigma)
    features = own.d1**0.5 * data @ W / sqrt(d) + own.d0**0.5 * rmt.GaussianMatrix("N", n, m)
    y = data @ beta + sigma * rmt.GaussianMatrix("e", n, 1)
    readout = (features.T @ features + m * ridge * Identity(m)).inv() @ features.T @ y
    gap = own.d1**0.5 * W @ readout / sqrt(d) - beta
    linear = rmt.derive({risk: Trace(gap.T @ Sigma @ gap) + own.d0 * Trace(readout.T @ readout)})
    assert system.solve(values)[risk] == close(linear.solve(values)[risk] + 0.25)
    assert len(system.fixed_point) == 1
    white = values | {Sigma: np.ones(60), beta: np.eye(60)[0]}
    model = rmt.models.RandomFeatures(act.tanh, 60 / 40, 60 / 50, 0.1, 0.25)
    assert system.solve(white)[risk] == close(model.test_error())


@slow
@pytest.mark.parametrize("name", ["relu", "tanh"])
def test_random_features_are_verified_on_the_real_network(name):
    signal = np.cos(np.arange(200)) / 10
    values = case(200, n=400, m=200, beta=signal) | {k: 200}
    target = prediction_error(one_layer(getattr(act, name)), sqrt(Sigma), beta)
    twin = rmt.derive({risk: 1.2 * target})
    assert_verified(rmt.derive({risk: target}).subs(values), twin.subs(values))


def test_a_draw_is_of_the_network_and_never_of_its_equivalent():
    """The entries of sign(H) have the square 1 exactly, which those of a Gaussian have not."""
    signs = act.sign(H)
    system = rmt.derive({t: mean_of(signs @ signs.T / m)}, SQUARE)
    assert system.simulate(20, rng=0)["t"] == close(1, 1e-14)
    law = rmt.spectrum(signs @ signs.T / m, SQUARE)
    assert_allclose(np.diag(law.matrix(20, rng=0)), 1, 1e-14)


def test_a_system_with_activations_is_exported_and_pickled():
    target = mean_of(resolvent(act.tanh(X @ sqrt(Sigma) @ W / sqrt(d)), ridge))
    system, values, module = rmt.derive({t: target}), case(60), {}
    expected = system.solve(values)[t]
    assert pickle.loads(pickle.dumps(system)).solve(values)[t] == expected
    exec(system.subs({s: values[s] for s in (Sigma, n, m)}).to_source(), module)
    assert module["solve"](ridge=0.1)["t"] == close(expected)
    limit = rmt.derive({t: mean_of(resolvent(act.tanh(H), ridge))}, RATIOS)
    exec(limit.to_source(), module)
    found = module["solve"](phi=2, psi=3, ridge=0.1)["t"]
    assert found == close(limit.solve({phi: 2, psi: 3, ridge: 0.1})[t])
    with pytest.raises(rmt.NoClosedFormError, match="variance inside each activation"):
        system.to_source()


def test_the_equivalent_and_the_outliers_of_features():
    values, features = case(60, m=90), act.tanh(X @ sqrt(Sigma) @ W / sqrt(d))
    scalar = rmt.derive({t: mean_of(resolvent(features))}).solve(values)[t]
    assert_allclose(rmt.equivalent(resolvent(features)).solve(values), scalar * np.eye(40), 1e-9)
    label = sp.MatrixSymbol("y", n, 1)
    found = rmt.outliers(
        features @ features.T / m + 4 * label @ label.T, values | {label: np.eye(40)[0]}
    )
    assert found.locations == close([rmt.spikes.additive(found.bulk(), 4).location()], 1e-8)


# ---- Two functions of one preactivation

PAIRS = {
    "relu, abs": (centred(act.relu)(H), centred(act.abs)(H), 0.3448, 0.3197),
    "step, tanh 2t": (centred(act.step)(H), act.tanh(2 * H), 0.3868, 0.3506),
}


def overlap(first, second):
    return (
        mean_of(resolvent(first) @ first @ second.T @ resolvent(second) @ second @ first.T) / m**2
    )


@pytest.mark.parametrize("name", PAIRS)
def test_two_functions_have_correlated_residuals(name):
    """The figures are from simulations at side 400: of this rule, and of independent residuals."""
    first, second, expected, independent = PAIRS[name]
    found = rmt.derive({t: overlap(first, second)}, SQUARE).solve()[t]
    assert found == close(expected, 0.006)
    true = drawn(overlap(first, second), dict.fromkeys([d, m, n], 300), np.random.default_rng(0))
    assert abs(true - found) < abs(true - independent) / 4


def test_an_identity_between_functions_survives():
    """relu(h) − relu(−h) = h, so the residuals must cancel exactly."""
    gap = centred(act.relu)(H) - centred(act.relu)(-H) - H
    assert rmt.derive(
        {t: mean_of(gap @ gap.T / m) + mean_of(H @ H.T / m)}, SQUARE
    ).solve() == close({t: 1})


# ---- Depth

UNIT_TANH = rmt.Activation(sp.tanh(x) / float(act.tanh.coefficients().second_moment) ** 0.5, x)
WIDTHS = sp.symbols("w1:6", positive=True)
SHARES = [2, 0.8, 4 / 3, 1, 1.5]  # samples over each width


def kernel(depth, activation=UNIT_TANH):
    features = layers(activation, WIDTHS[:depth])(X)
    ratios = {d / n: 1} | {n / w: share for w, share in zip(WIDTHS[:depth], SHARES, strict=False)}
    return rmt.spectrum(features @ features.T / features.cols, ratios)


@pytest.mark.parametrize("z", [-8, -3 + 6j])
def test_the_conjugate_kernel_at_depth_five(z):
    """Each layer maps a point of the transform explicitly (Fan & Wang 2020)."""
    zeta, value = UNIT_TANH.coefficients().zeta, (np.sqrt(1 - 4 / z) - 1) / 2
    for share in SHARES:
        u = 1 - zeta + zeta * z
        p = u * value / zeta
        z = u * (1 - share - share * p)
        value = p / z
    assert np.real(z) < 0 or np.imag(z) > 0
    assert kernel(5).stieltjes(z) == close(value)


@slow
def test_the_conjugate_kernel_is_verified():
    assert_verified(kernel(5), kernel(5, rmt.Activation(1.04 * UNIT_TANH(x), x)), n=500)


@slow
def test_three_layers_of_random_features_are_verified():
    ratios = {d / n: 0.5, k / n: 0.5} | dict(
        zip((w / n for w in WIDTHS), [1, 0.75, 0.5], strict=False)
    )
    target = prediction_error(layers(act.tanh, WIDTHS[:3]))
    system, values = rmt.derive({risk: target}, ratios), {ridge: 0.01, sigma: 0.5}
    twin = rmt.derive({risk: 1.2 * target}, ratios).subs(values)
    assert_verified(system.subs(values), twin, n=500, trials=30)


def test_linear_layers_are_a_product_of_matrices():
    ratios, values = (
        {d / n: 0.5, k / n: 1, WIDTHS[0] / n: 2, WIDTHS[1] / n: 0.8},
        {ridge: 0.1, sigma: 1},
    )
    targets = (prediction_error(layers(f, WIDTHS[:2])) for f in (act.identity, lambda h: h))
    first, second = (rmt.derive({risk: target}, ratios).solve(values) for target in targets)
    assert first == close(second)


# ---- Where the equivalence fails. Each test also shows how far the naive rule is from the truth.

SIDES = dict.fromkeys([d, m, n], 300)


def naive(activation, argument, tau=1, name="N"):
    own, noise = activation.coefficients(tau), rmt.GaussianMatrix(name, *argument.shape)
    return float(activation.hermite(1, tau)) / tau**0.5 * argument + float(own.d0) ** 0.5 * noise


def miss(target, true, linear, values=SIDES):
    """The relative difference between a target's means for two matrices of features."""
    rng = np.random.default_rng(0)
    first, second = (
        np.mean([drawn(target(f), values, rng) for _ in range(8)]) for f in (true, linear)
    )
    return abs(second / first - 1)


def trace_of_resolvent(features):
    return mean_of(resolvent(features))


def test_a_mean_is_dropped_only_where_it_does_not_matter():
    def power(features):
        return mean_of(features @ features.T / m)

    assert miss(power, act.relu(H), naive(act.relu, H)) > 0.25
    with pytest.raises(ValueError, match=r"the mean of relu.* matters"):
        rmt.derive({t: power(act.relu(H))}, SQUARE)
    assert miss(trace_of_resolvent, act.relu(H), naive(act.relu, H)) < 0.01
    assert rmt.derive({t: trace_of_resolvent(act.relu(H))}, SQUARE).solve()[t] == close(
        4.607, 0.002
    )


def test_an_uncentred_inner_layer():
    scaled, second = (
        rmt.Activation(sqrt(2) * sp.Max(x, 0), x),
        rmt.GaussianMatrix("V", m, m) / sqrt(m),
    )
    true = scaled(scaled(H) @ second)
    assert miss(trace_of_resolvent, true, naive(scaled, naive(scaled, H) @ second, name="M")) > 0.08
    for call in (
        lambda: rmt.derive({t: trace_of_resolvent(true)}, SQUARE),
        lambda: rmt.spectrum(true @ true.T / m, SQUARE),
    ):
        with pytest.raises(ValueError, match="centred inner layer"):
            call()


def test_tied_weights_and_kernels():
    """The diagonal of X·Xᵀ/√d is of the order of √d, where the activation is far from linear."""
    tied = act.tanh(X @ X.T / sqrt(d))

    def target(features):
        return mean_of(features) / sqrt(d)

    assert miss(target, tied, naive(act.tanh, X @ X.T / sqrt(d))) > 5
    square = rmt.GaussianMatrix("V", d, d) / sqrt(d)
    for features in tied, act.tanh(act.tanh(X @ square) @ square):
        with pytest.raises(ValueError, match="Tied or trained weights"):
            rmt.derive({t: trace_of_resolvent(features)}, {d / n: 1})


def test_a_small_effective_rank():
    spectrum = np.arange(1.0, 301) ** -2
    values, argument = SIDES | {Sigma: spectrum / spectrum.mean()}, X @ sqrt(Sigma) @ W / sqrt(d)
    assert miss(trace_of_resolvent, act.tanh(argument), naive(act.tanh, argument), values) > 0.04
    system = rmt.derive({t: trace_of_resolvent(act.tanh(argument))})
    with pytest.raises(ValueError, match="effective rank"):
        system.solve(values)
    assert system.solve(case(60))[t] > 0


def test_samples_of_the_order_of_the_dimension_squared():
    even, values = centred(act.abs), SIDES | {d: 20}
    assert miss(trace_of_resolvent, even(H), naive(even, H), values) > 0.2
    with pytest.raises(ValueError, match="square of the inputs' effective rank"):
        rmt.spectrum(even(H) @ even(H).T / m, values=values)


def test_an_even_activation_has_outliers_of_its_own():
    even, values, rng = centred(act.abs), SIDES | {d: 75}, np.random.default_rng(0)
    true, linear = (
        np.linalg.norm(drawn(f / sqrt(m), values, rng), 2) ** 2 for f in (even(H), naive(even, H))
    )
    assert true > 1.3 * linear
    with pytest.raises(ValueError, match="does not give the outliers"):
        rmt.outliers(even(H) @ even(H).T / m, values)


def test_a_form_along_the_ones():
    even, ones = centred(act.abs), sp.MatrixSymbol("u", n, 1)
    values = SIDES | {d: 75, ones: np.ones(300) / 300**0.5}

    def form(features):
        return Trace(ones.T @ features @ features.T @ ones) / m

    assert miss(form, even(H), naive(even, H), values) > 0.3
    system = rmt.derive({t: form(even(H))})
    with pytest.raises(ValueError, match="along the vector of ones"):
        system.solve(values)
    assert system.solve(values | {ones: np.resize([1, -1], 300) / 300**0.5})[t] == close(
        1 - 2 / np.pi
    )


def test_correlated_preactivations():
    near = (X + rmt.GaussianMatrix("E", n, d) / 10) @ W / sqrt(d)

    def target(pair):
        return mean_of(pair[0] @ pair[1].T / m)

    true, linear = (
        (act.sign(H), act.sign(near)),
        (naive(act.sign, H), naive(act.sign, near, 1.01, "M")),
    )
    assert miss(target, true, linear) > 0.25
    with pytest.raises(ValueError, match="correlated entry by entry"):
        rmt.derive({t: target(true)}, SQUARE)


def test_inputs_of_unequal_norms():
    data, rng = sp.MatrixSymbol("A", n, d), np.random.default_rng(1)
    even = rng.standard_normal((300, 300))
    values = SIDES | {data: even * np.resize([0.2, 1.4], 300)[:, None]}
    argument = data @ W / sqrt(d)
    assert miss(trace_of_resolvent, act.sign(argument), naive(act.sign, argument), values) > 0.05
    system = rmt.derive({t: trace_of_resolvent(act.sign(argument))})
    with pytest.raises(ValueError, match="inputs of equal norms"):
        system.solve(values)
    true = drawn(trace_of_resolvent(act.sign(argument)), values | {data: even}, rng)
    assert system.solve(values | {data: even})[t] == close(true, 0.02)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        (X @ W, "must be of order 1"),
        (H + sp.MatrixSymbol("ones", n, 1) @ rmt.GaussianMatrix("b", 1, m), "biases"),
        (rmt.GaussianMatrix("Z", n, d, complex=True) @ W / sqrt(d), "complex entries"),
        (resolvent(X) @ H, "inverse of a random matrix"),
    ],
    ids=["scale", "bias", "complex", "inverse"],
)
def test_other_arguments_are_refused(argument, message):
    with pytest.raises(ValueError, match=message):
        rmt.derive(
            {t: trace_of_resolvent(act.tanh(argument))}, None if message == "biases" else SQUARE
        )


@pytest.mark.parametrize("classes", [1, 2, 10])
def test_labels_along_the_ones(classes):
    labels, one_hot = sp.MatrixSymbol("Y", n, k), np.eye(classes)[np.arange(300) % classes]
    values = SIDES | {labels: one_hot, k: classes}

    def fit(features):
        return Trace(labels.T @ resolvent(features) @ labels) / n

    assert miss(fit, act.relu(H), naive(act.relu, H), values) > 0.5 / classes
    with pytest.raises(ValueError, match="along the vector of ones"):
        rmt.derive({t: fit(act.relu(H))}).solve(values)


def test_inputs_that_are_nearly_parallel():
    data, rng = sp.MatrixSymbol("A", n, d), np.random.default_rng(1)
    twice = np.tile(rng.standard_normal((150, 300)), (2, 1)) + rng.standard_normal((300, 300)) / 10
    argument, values = data @ W / sqrt(d), SIDES | {data: twice}
    assert miss(trace_of_resolvent, act.sign(argument), naive(act.sign, argument), values) > 0.1
    with pytest.raises(ValueError, match="nearly orthogonal"):
        rmt.derive({t: trace_of_resolvent(act.sign(argument))}).solve(values)


def test_two_networks_that_share_their_last_weights():
    last = rmt.GaussianMatrix("V", m, m) / sqrt(m)
    first, second = (act.tanh(inner(H) @ last) for inner in (act.tanh, act.sin))
    with pytest.raises(ValueError, match="correlated entry by entry"):
        rmt.derive({t: mean_of(first @ second.T / m)}, SQUARE)


@pytest.mark.parametrize(
    "family", [act.leaky_relu(gain), rmt.Activation(sp.erf(gain * x), x)], ids=str
)
def test_an_activation_with_a_symbol(family):
    early, late = (
        rmt.derive({t: trace_of_resolvent(f(H))}, SQUARE) for f in (family.subs(gain, 0.5), family)
    )
    expected, gram = early.solve()[t], family(H) @ family(H).T / m
    assert late.solve({gain: 0.5})[t] == close(expected)
    assert late.solve({gain: [2, 0.5]})[t][1] == close(expected)
    assert late.subs(gain, 0.5).simulate(30, rng=0) == early.simulate(30, rng=0)
    for law in (
        rmt.spectrum(gram, SQUARE).subs(gain, 0.5),
        rmt.spectrum(gram, values=SIDES | {gain: 0.5}),
    ):
        assert law.stieltjes(-0.1).real == close(expected)


@pytest.mark.parametrize("activation", [act.cos, act.identity], ids=str)
def test_a_theorem_never_divides_by_a_coefficient_that_is_always_zero(activation):
    system = rmt.derive({risk: prediction_error(one_layer(activation))}, RATIOS | {k / n: 1})
    point = {phi: 0.5, psi: 0.25, ridge: 1, sigma: 0.5}
    expected = rmt.models.RandomFeatures(activation, 0.5, 0.25, 1, 0.25).test_error()
    assert by_theorem(system, point)[0][risk] == close(expected)
    assert system.solve(point)[risk] == close(expected)


@pytest.mark.parametrize("limit", [60, 10**7])
def test_a_kink_that_only_a_large_variance_reaches(limit):
    clipped = rmt.Activation(sp.Max(-limit, sp.Min(x, limit)), x)
    far, near = (
        rmt.derive({t: trace_of_resolvent(features)}, SQUARE).solve()[t]
        for features in (clipped(3 * limit * H) / limit, act.hard_tanh(3 * H))
    )
    assert far == close(near)
