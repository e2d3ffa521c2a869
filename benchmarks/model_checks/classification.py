"""Semi-supervised learning and spectral clustering, on two Gaussian classes."""

import numpy as np
import sympy as sp
from mpmath import mp, mpf

import rmtsym as rmt
from rmtsym import models

from .cases import check, count, fraction, near_one, one_of, paired, ratio, size, times, wide
from .precise import exact, root, tail

P = 200  # the dimension
SIGNS, U = np.resize([1, -1], P), sp.Symbol("u")
SIGNAL = times(40, fraction)  # for classes much further apart, the models refuse to expand a kernel


def some_contrast(rng):
    return 0.7 * fraction(rng) ** 0.25


def mixture(distance, contrast=0.0, variance=1.0, shares=(1, 1)):
    """Means at a squared distance, and covariances 1 ± contrast, in units of the variance."""
    means = np.outer([0, (distance * variance) ** 0.5], np.arange(P) == 0)
    return rmt.GaussianMixture(means, variance * (1 + np.outer([1, -1], contrast * SIGNS)), shares)


@check(cases=400, digits=200, S=wide, labelled=wide, samples=ratio, share=fraction)
def centered_kernel_regularization(S, labelled, samples, share):
    """Spectral clustering sets in at samples = 1 (Mai & Couillet 2021)."""
    model = models.CenteredKernelRegularization(S, labelled, unlabelled := samples / S**2)
    S, cl, cu = exact([S, labelled, unlabelled])

    def accuracy(g):
        noise = (1 / S + (g**2 / cu + (1 - g) ** 2 / cl) / S**2) / (1 - g**2 / (S**2 * cu))
        return 1 - tail(1, noise)

    w, g = 1 + S**2 * cu + cl * S * (S + 1), share * min(1, samples**0.5)
    best = (w - mp.sqrt(w**2 - 4 * S**2 * cu)) / 2
    references = best, accuracy(best), accuracy(0), (1 + best / S) * (1 + cu * S / best)
    return paired(model, "optimal_g accuracy laplacian_accuracy multiplier", references) | {
        "accuracy at g": (model.accuracy(g), accuracy(mpf(g))),
        "mean score": (model.scores().means[1], cl * best / (cu * (1 - best))),
    }


@check(
    cases=80,
    digits=120,
    S=SIGNAL,
    other=one_of(1.0, near_one, size),
    variance=wide,
    labelled=size,
    unlabelled=size,
    first=one_of(0.5, fraction),
)
def centered_mixture_regularization(S, other, variance, labelled, unlabelled, first):
    """Half of the covariance's eigenvalues are `other` times those along the means."""
    values = variance * np.array([1, other])
    means = np.outer([0, (S * variance) ** 0.5], np.arange(P) == 0)
    classes = rmt.GaussianMixture(means, [np.resize(values, P)] * 2, [first, 1 - first])
    model = models.CenteredMixtureRegularization(classes, labelled, unlabelled)
    t, (c1, c2) = exact(values), exact(classes.shares)
    signal = c1 * c2 * mpf(means[1, 0]) ** 2

    def noise(g):
        eta = np.mean((t / (signal / g + t[0] - t)) ** 2)
        total = t[0] / signal + eta / unlabelled + eta * (1 - g) ** 2 / (g**2 * labelled)
        return c1 * c2 * total / (1 - eta / unlabelled)

    def accuracy(g):
        return 1 - c1 * tail(c2, noise(g)) - c2 * tail(c1, noise(g))

    def excess(x):
        return np.mean((t / (x + max(t) - t)) ** 2) - unlabelled

    bound = min(1, signal / (root(excess, 1e-60, 1e60) + max(t) - t[0]))
    best, low = 0, bound * mpf(10) ** -40
    if mp.diff(noise, low) < 0:
        best = root(lambda g: mp.diff(noise, g), low, bound * (1 - mpf(10) ** -40))
    references = best, accuracy(best or low), accuracy(low)
    return paired(model, "optimal_g accuracy laplacian_accuracy", references)


@check(
    cases=60,
    digits=50,
    distance=SIGNAL,
    contrast=one_of(0.0, fraction),
    variance=wide,
    excess=size,
    labelled=wide,
    unlabelled=wide,
    beta=size,
)
def laplacian_regularization(distance, contrast, variance, excess, labelled, unlabelled, beta):
    """The kernel is 1/(u + (1 + excess)·variance) (Mai & Couillet 2018)."""
    width = 1 + excess
    classes, kernel = mixture(distance, contrast, variance), 1 / (U + width * variance)
    model = models.LaplacianRegularization(kernel, classes, labelled, unlabelled, beta)
    r, e = -1 / (2 + mpf(width)), mpf(contrast)
    gap = -2 * r * distance + 16 * (r * e) ** 2
    variances = [4 * r**2 * (distance * (1 + k * e) + 4 / mpf(labelled)) for k in (1, -1)]
    return paired(model, "accuracy", [1 - sum(tail(gap / 2, v) for v in variances) / 2]) | {
        "variance": (model.scores().variances[1], variances[1])
    }


def clustered(model, location, alignment, repeats=1):
    """The predictions for two balanced classes. An alignment below 0 means no outlier."""
    alignment = max(alignment, 0)
    error = tail(mp.sqrt(repeats * alignment), 1 - alignment)
    pairs = paired(model, "alignment error", [alignment, error])
    if alignment and model.outliers():
        pairs["location"] = max(model.outliers(), key=lambda o: o.alignment).location, location
    return pairs


@check(
    cases=120,
    digits=50,
    c=times(1e-3, size),
    strength=ratio,
    variance=wide,
    contrast=one_of(0, 0, 1e-9),
    entry=one_of(1.0),
)
def laplacian_clustering(c, strength, variance, contrast, entry):
    """The outlier appears at strength 1 (Couillet & Benaych-Georges 2016).

    `entry` stands for the covariance's entry along the means, whose last digit matters too. So
    small a contrast moves nothing, but it takes the solver for unequal covariances.
    """
    spike, kernel = min(strength * c**0.5, 40), sp.exp(-U / (2000 * variance))
    model = models.LaplacianClustering(kernel, mixture(4 * spike, contrast, variance), c)
    ell, shift = mpf(spike) + entry - 1, mp.expm1(mpf(1) / 1000) - mpf(1) / 1000
    location = (1 + ell) * (1 / mpf(c) + 1 / ell) / 1000 + shift
    pairs = clustered(model, location, (ell**2 - c) / (ell * (ell + 1)))
    if contrast and abs(strength - 1) < 0.01:
        pairs |= {"alignment": (*pairs["alignment"], 1e-5), "error": (*pairs["error"], 2e-3)}
    return pairs


@check(
    cases=60, digits=50, top=lambda rng: 1 + some_contrast(rng), strength=ratio, repeats=count(1e6)
)
def subspace_clustering(top, strength, repeats):
    """The outlier appears at strength 1 (Couillet & Kammoun 2016)."""
    nu = mp.sqrt(P) * mpf(contrast := top - 1) ** 2
    c = float(nu**2 / 2 / strength)
    model = models.SubspaceClustering(sp.exp(-((U - 2) ** 2)), mixture(0, contrast), c, repeats)
    return clustered(model, nu / c + 2 / nu, 1 - 2 * c / nu**2, repeats)


@check(cases=100, digits=80, S=SIGNAL, contrast=some_contrast, alpha=size, beta=size, c=ratio)
def alpha_beta_kernel(S, contrast, alpha, beta, c):
    """Tiomoko Ali, Kammoun and Couillet (2018)."""
    model = models.AlphaBetaKernel(alpha * U / P**0.5 + beta * U**2, mixture(4 * S, contrast), c)
    theta, c = mp.sqrt(P) * mpf(contrast) ** 2, mpf(c)

    def outlier(a, b):
        total = a * (S + 1) + b * theta
        h = 2 / (total + np.array([1, -1]) * mp.sqrt(total**2 - 4 * a * b * theta))
        R = 1 / (1 - a * h)
        alignments = (1 - c * h**2 * ((a * R) ** 2 + 2 * b**2)) / (1 + (a * h * R) ** 2 * S)
        return (1 / (c * h) + a * R + 2 * b**2 * h)[alignments.argmax()], alignments.max()

    pairs = clustered(model, *outlier(mpf(alpha), mpf(beta)))
    if model.outliers():
        best = mpf(np.clip(model.optimal_alpha_over_beta(), 1e-20, 1e20))
        tried = [outlier(a, 1)[1] for a in (best, *exact(np.logspace(-8, 8, 33)), best * 1.001)]
        pairs["no better α/β"] = tried[0], max(tried)
    return pairs
