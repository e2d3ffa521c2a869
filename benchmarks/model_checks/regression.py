"""Ridge regression: on features, on linear data, and as cross-validation estimates it."""

from functools import cache

import numpy as np
from mpmath import mp, mpf

import rmtsym as rmt
from rmtsym import activations as act
from rmtsym import models

from .cases import amount, check, count, one_of, paired, ratio, wide
from .precise import TINY, at_ridge, exact, root, transform

SHAPES = [("leaky", a) for a in (0, 1, 2, 2**-18)] + [("square", a) for a in (1e-9, 1e-4, 1e6)]
POPULATIONS = "white", "atoms", "singular", "wishart", "uniform"
REGRESSION = {"ridge": amount, "noise": amount, "signal": amount}
LAYERS = {"phi": ratio, "width": ratio, **REGRESSION}
DATA = {"ridge": amount, "seed": count(1e6)}


@cache
def activation(kind, a):
    """An activation that is linear as a → 0, with its η − ζ, ζ and Var f′."""
    b = mpf(a)
    if kind == "sin":
        zeta, fade = b**2 * mp.exp(-(b**2)), mp.exp(-2 * b**2)
        slopes = b**2 * (1 + fade) / 2 - zeta
        return rmt.Activation(lambda t: np.sin(a * t)), (1 - fade) / 2 - zeta, zeta, slopes
    if kind == "leaky":
        return act.leaky_relu(1 - a), (1 - 2 / mp.pi) * b**2 / 4, (1 - b / 2) ** 2, b**2 / 4
    return act.quadratic(a, 1, 0), 2 * b**2, 1, 4 * b**2


def two_layers(shape, phi, psi, ridge, noise, signal, omega=0):
    """τ₁, τ₂ and the two errors (Adlam & Pennington 2020)."""
    (_, delta, zeta, slopes), (phi, psi, omega) = activation(*shape), exact([phi, psi, omega])

    def traces(s, ridge):
        b, c = ridge + omega * slopes + s * delta, zeta * (omega + s)
        p = b + c * (1 - 1 / phi)
        tau1 = 2 / (p + mp.sqrt(p**2 + 4 * b * c / phi))
        return np.array([tau1, tau1 / (1 + c * tau1 / phi)])

    def solved(ridge):
        s = root(lambda s: s * (1 + psi / phi * (traces(s, ridge) @ [delta, zeta])) - 1, 1e-200, 2)
        return traces(s, ridge)

    def values(ridge):
        tau, step = solved(ridge), min(ridge, 1) * mpf(10) ** -40
        decay = (tau - solved(ridge + step)) @ [noise, signal] / step
        return *tau, ridge**2 * decay, decay / tau[0] ** 2

    return at_ridge(values, ridge)


@check(cases=200, digits=400, shape=one_of(*SHAPES, ("sin", 1e-2), ("sin", 3)), **LAYERS)
def random_features(shape, phi, width, ridge, noise, signal):
    """The width is the samples over the features, and interpolation sets in where it is 1."""
    psi = float(np.clip(phi * width, 1e-15, 1e15))
    model = models.RandomFeatures(activation(*shape)[0], phi, psi, ridge, noise, signal)
    references = two_layers(shape, phi, psi, ridge, noise, signal)
    pairs = paired(model, "tau1 tau2 train_error test_error", references)
    if 0 < (best := model.optimal_ridge()) < np.inf:  # one step of Newton's method from it
        near = [best * (1 + k * mpf(10) ** -15) for k in (-1, 0, 1)]
        a, b, c = (two_layers(shape, phi, psi, x, noise, signal)[3] for x in near)
        pairs["optimal_ridge"] = best, best - (near[2] - best) * (c - a) / (2 * abs(a - 2 * b + c))
    elif signal:
        least = two_layers(shape, phi, psi, min(best, 1e60), noise, signal)[3]
        pairs["no better ridge"] = least, min(least, references[3])
    return pairs


@check(cases=150, digits=400, shape=one_of(*SHAPES), omega=amount, **LAYERS)
def neural_tangent_kernel(shape, phi, width, ridge, noise, signal, omega):
    arguments = phi, float(np.clip(phi * width, 1e-15, 1e15)), ridge, noise, signal, omega
    model = models.NeuralTangentKernel(activation(*shape)[0], *arguments)
    return paired(model, "tau1 tau2 train_error test_error", two_layers(shape, *arguments))


def population(kind, a):
    """A law, and its Stieltjes transform at a negative z."""
    if kind == "wishart":
        return rmt.MarchenkoPastur(a), lambda z: transform(mpf(a), z).real
    if kind == "uniform":
        return rmt.Uniform(a, 2 * a + 1), lambda z: mp.log1p((1 + mpf(a)) / (a - z)) / (1 + mpf(a))
    values = {"white": [a], "atoms": [1, a], "singular": [0, a]}[kind]
    return rmt.Atoms(values), lambda z: np.mean([1 / (t - z) for t in values])


@check(cases=200, digits=400, kind=one_of(*POPULATIONS), a=ratio, c=ratio, **REGRESSION)
def linear_ridge(kind, a, c, ridge, noise, signal):
    """The threshold is at c = 1 (Dobriban & Wager 2018)."""
    (law, m), c = population(kind, a), c * (1 + (kind == "singular"))

    def kept(kappa):
        return 1 - kappa * m(-kappa)

    def errors(ridge):
        k = root(lambda k: 1 - ridge / k - c * kept(k), ridge / 2, 1e40)
        slope = mp.diff(kept, k, h=k * TINY)
        spare = 1 - c * (kept(k) + k * slope)
        return -signal * k**2 * slope / spare, noise * (1 - spare) / spare

    model = models.LinearRidge(c, ridge, noise, signal, law)
    return paired(model, "bias variance", at_ridge(errors, ridge))


@check(cases=60, digits=400, scale=wide, n=one_of(4, 5, 6, count(1e12)), **DATA)
def fixed_data_features(scale, n, ridge, seed):
    """n ReLU features of 5 samples, tested on 3 more (Louart, Liao & Couillet 2018)."""
    data = np.random.default_rng(seed).normal(size=(8, 4))
    X, y = data[:, 1:] * scale, data[:, 0]
    gram = exact(X) @ exact(X).T
    norms = np.outer(gram.diagonal(), gram.diagonal()) ** 0.5
    arc = np.vectorize(lambda r: (r * mp.acos(-r) + mp.sqrt(1 - r**2)).real / (2 * mp.pi))
    kernel = norms * arc(gram / norms)
    values, vectors = (np.array(a.tolist()) for a in mp.eigsy(mp.matrix(kernel[:5, :5])))
    values, z, cross = values.ravel(), y[:5] @ vectors, kernel[5:, :5] @ vectors

    def errors(ridge):
        k = root(lambda k: k * (n - sum(values / (values + k))) - 5 * ridge, 1e-200, 1e40)
        G = 1 / (values + k)
        v = sum(values * (G * z) ** 2) / (n - sum((values * G) ** 2))
        unseen = kernel[5:, 5:].trace() - np.sum(cross**2 * (G + k * G**2))
        train = k**2 * sum(G**2 * (z**2 + v * values)) / 5
        return train, (sum((y[5:] - cross @ (G * z)) ** 2) + v * unseen) / 3

    model = models.FixedDataFeatures(act.relu, X[:5], y[:5], n, ridge)
    train, test = at_ridge(errors, ridge)
    return {"train": (model.train_error(), train), "test": (model.test_error(X[5:], y[5:]), test)}


@check(cases=200, digits=400, scale=wide, columns=count(12), **DATA)
def cross_validation(scale, columns, ridge, seed):
    """From the inverse of XXᵀ + ridge, for 5 samples."""
    data = np.random.default_rng(seed).normal(size=(5, columns + 1))
    X, y = data[:, 1:] * scale, data[:, 0]
    Q = np.array(
        mp.inverse(mp.matrix(exact(X) @ exact(X).T) + (ridge or TINY) * mp.eye(5)).tolist()
    )
    references = [np.mean((Q @ y / d) ** 2) for d in (Q.trace() / 5, Q.diagonal())]
    return paired(models, "gcv leave_one_out", references, X, y, ridge)
