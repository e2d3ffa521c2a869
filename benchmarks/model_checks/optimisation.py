"""The average case of iterative methods."""

import numpy as np
from mpmath import mp, mpf

import rmtsym as rmt
from rmtsym import models

from .cases import amount, check, count, decades, fraction, one_of, paired, ratio, size, wide
from .precise import bulk_rule, edges, exact, exp, tail, transform

METHODS = "gd", "polyak", "nesterov", "nesterov_convex", "optimal", "cg", "minres"
LOSSES = "gradient_norm_squared loss distance_squared"
PROBLEM = {"r": ratio, "noise": amount, "signal": wide}


def residuals(method, k, x, weights, low, high):
    """P₀, …, Pₖ at the nodes x, of which the first is 0."""
    before, p, last = 0 * x, x**0, 1
    share, history = (high**0.5 - low**0.5) / (high**0.5 + low**0.5), [p]
    for j in range(k):
        if method in weights:  # the recurrence of Stieltjes
            norm = weights[method] @ p**2
            new = (x - weights[method] @ (x * p**2) / norm) * p - norm / last * before
            last = norm
        elif method == "polyak":
            rate = 4 / (high**0.5 + low**0.5) ** 2 if j else 2 / (low + high)
            new = p - rate * x * p + (j > 0) * share**2 * (p - before)
        else:
            momentum = {"gd": 0, "nesterov": share}.get(method, mpf(max(j - 1, 0)) / (j + 2))
            new = (p + (j > 0) * momentum * (p - before)) * (1 - x / high)
        before, p = p, new
        history.append(p / p[0])
    return history


def losses(p, x, w, r, noise, signal):
    """‖∇L‖², L and ‖x − a‖² (Paquette et al. 2020)."""
    load, squares = signal * x + r * noise, w * p**2
    distance = signal * sum(squares) + r * noise * (w[1:] @ ((1 - p[1:]) ** 2 / x[1:]))
    return (
        squares @ (x * load),
        (noise * mp.chop(1 - r + r * w[0]) + squares[1:] @ load[1:]) / 2,
        distance,
    )


@check(cases=100, digits=400, method=one_of(*METHODS), k=count(30), scale=wide, **PROBLEM)
def least_squares(method, k, r, scale, noise, signal):
    """Each method's own recurrence, run on the nodes of a rule for Marchenko–Pastur."""
    method = "optimal" if r == 1 and method in ("polyak", "nesterov") else method  # they need a gap
    model, r = models.LeastSquares(rmt.MarchenkoPastur(r, scale), r, noise, signal), mpf(r)
    # A Gauss rule that is exact for these polynomials.
    cosines = np.array([mp.cospi(mpf(j) / (k + 4)) for j in range(1, k + 4)])
    x = 1 + r + 2 * mp.sqrt(r) * cosines
    w = 2 * (1 - cosines**2) / (k + 4) / x
    x, w = scale * np.r_[0, x], np.r_[1 - sum(w), w]
    cg = w * x * (signal * x + r * noise)
    weights = {"optimal": w * x, "cg": cg, "minres": cg * x}
    history = residuals(method, k, x, weights, *(scale * edge for edge in edges(r)))
    values = [losses(p, x, w, r, noise, signal) for p in history]
    tolerance = max(float(values[-1][0] ** 0.5) * 1.001, 1e-150)
    pairs = paired(model, LOSSES, values[-1], method, k)
    if tolerance > 1e-150:
        first = min(j for j, (square, *_) in enumerate(values) if square**0.5 < tolerance)
        pairs |= paired(model, "halting_time", [first], method, tolerance)
    return pairs


@check(cases=40, digits=60, k=count(1e15), share=fraction, **PROBLEM)
def least_squares_long_runs(k, r, share, noise, signal):
    """Gradient descent, whose step is a share of the largest."""
    model, r = models.LeastSquares(rmt.MarchenkoPastur(r), r, noise, signal), mpf(r)
    (x, w), step = bulk_rule(r), float(2 * share / edges(r)[1])
    x, w = np.r_[0, x], np.r_[max(1 - 1 / r, 0), w / x]
    return paired(model, LOSSES, losses((1 - step * x) ** k, x, w, r, noise, signal), step, k)


@check(cases=100, digits=40, share=ratio, tau=wide, **PROBLEM)
def sgd(r, share, tau, noise, signal):
    """The step is a share of the largest, and tau is 2·step·t (Paquette et al. 2021)."""
    step = 2 * share / r
    model = models.SGD(rmt.MarchenkoPastur(r), r, step, noise, signal)
    r, share = exact([r, share])
    critical, floor = 2 / (r**0.5 * (r - r**0.5 + 1)), noise * max(1 - r, 0) / 2
    rate, p = edges(r)[0], 1 / share - 1
    if share > critical * r / 2:
        rate = p * (1 + r + mp.sqrt((1 - r) ** 2 - 4 * r * p)) / (2 * (1 + p))
    slowest = min(rate, 0) if floor else rate

    @mp.workdps(150)
    def laplace(s):
        m = transform(r, z := slowest - s)
        forcing = signal * (1 + z * m) + noise * (r * m - (1 - r) / z)
        return forcing / (2 * (1 - share * (1 + z + z**2 * m)))

    loss = mp.invertlaplace(laplace, tau, method="talbot").real * mp.exp(-slowest * tau)
    pairs = paired(model, "critical_step decay_rate", [critical, 2 * step * rate])
    if share != 1:
        pairs |= paired(model, "limit_loss", [floor / (1 - share) if share < 1 else mp.inf])
    return pairs | paired(model, "loss", [loss], tau / (2 * step))


@check(
    cases=60,
    digits=60,
    c=ratio,
    strength=ratio,
    start=amount,
    decay=amount,
    share=one_of(0.0, fraction),
    t=wide,
)
def gradient_flow(c, strength, start, decay, share, t):
    """The signal is strength·√c, and the step a share of the largest (Liao & Couillet 2018)."""
    s = float(np.clip(strength * c**0.5, 1e-12, 1e12))
    (c, s), given = exact([c, s]), (c, s, start)
    outlier, (x, w) = 1 + c + s + c / s, bulk_rule(c)
    step = float(2 * share / (decay + (outlier if s**2 > c else edges(c)[1])))
    step = step if step > 1e-24 else 0
    steps = int(t) + 1
    model = models.GradientFlow(*given, weight_decay=decay, step=step)
    nu, eta = np.r_[w / x, 0], np.r_[c * w / (outlier - x), max(s - c / s, 0)]
    x = np.r_[x, outlier]
    f = (1 - step * (np.r_[0, x] + decay)) ** steps if step else exp(-t * (np.r_[0, x] + decay))
    h, zeta = (1 - f[1:]) / (x + decay), (1 + c / s) * eta / x
    left, miss = start * f[1:] ** 2 * nu, (decay + x * f[1:]) / (x + decay)
    norm = (x * h**2) @ zeta + sum(left) + start * f[0] ** 2 * max(1 - 1 / c, 0)

    def spread(centre):
        return (1 - centre - miss) ** 2 @ zeta + centre**2 * max(1 - c, 0) / (1 + s) + left @ x

    mean = (x * h) @ zeta
    references = tail(h @ eta, norm), tail(mean, spread(mean)), spread(1) / 2
    pairs = paired(model, "test_error train_error train_loss", references, steps * step or t)
    times = [model.optimal_time(), np.inf, *np.geomspace(step or 1e-18, 1e18, 100)]
    errors = model.test_error(times)
    return pairs | {"no better time": (errors[0], errors.min())}


@check(cases=60, digits=50, n=count(1e9), excess=amount, steps=decades(1), k=count(1e5))
def conjugate_gradients(n, excess, steps, k):
    """The tolerance is met in about so many steps."""
    d = min(n + 1 + int(n**0.5 * excess + n**0.5), 10**15)
    model = models.ConjugateGradients(n + 1, d, max((n / d) ** (steps / 2), 1e-300))
    k = min(k, n - 1)
    pairs = paired(model, "mean_residual_squared", [mp.ff(n, k) / mp.ff(d - 2, k)], k)
    a, b, end = mpf(n) / 2, mpf(d) / 2, 2 * mp.log(model.tolerance)
    width, mode, norm = mp.sqrt(1 / a + 1 / b), mp.log(a / b), mp.log(mp.beta(a, b))
    cuts = [min(mode + j * width, end) for j in (-60, -8, -2, 2, 8, 60)]
    with mp.workdps(40):
        first = mp.quad(lambda x: mp.exp(a * x - (a + b) * mp.log1p(mp.exp(x)) - norm), cuts)
    return pairs | {"one step": (model.halting_probabilities()[1], first, 1e-8)}


@check(
    cases=100, digits=50, n=count(100, least=8), second=fraction, scale=wide, k=count(1e5, least=2)
)
def power_method(n, second, scale, k):
    """With two distinct eigenvalues the mean error is a hypergeometric function."""
    model = models.PowerMethod(np.diag([scale] + [scale * second] * (n - 1)), k)
    t = mpf(second)
    mean = (1 - t) * (n - 1) / n * mp.hyp2f1(1, 0.5, n / 2 + 1, 1 - t ** (2 - 2 * k))
    return paired(model, "mean_error", [mean])


@check(cases=150, digits=400, a=size, b=size, slant=size, k=count(3000))
def kaczmarz(a, b, slant, k):
    """A step maps the error's second moment linearly, so k steps are a power of a matrix."""
    A, solution = np.array([[1, 0], [a, a * slant], [b, -b]]), np.array([1, slant])
    rows, error = exact(A), exact(solution)
    projectors = [np.eye(2) - np.outer(row, row) / (row @ row) for row in rows]
    chances = np.sum(rows**2, axis=1) / np.sum(rows**2)
    step = sum(chance * np.kron(P, P) for chance, P in zip(chances, projectors, strict=True))
    moment = np.linalg.matrix_power(step, k) @ np.kron(error, error) / (error @ error)
    bound = (1 - min(mp.eigsy(mp.matrix(rows.T @ rows))[0]) / np.sum(rows**2)) ** k
    model = models.Kaczmarz(A, solution, k)
    return paired(model, "mean_error error_bound", [moment[0] + moment[3], bound])
