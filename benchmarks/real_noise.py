"""How often `detect` is right on noise that is not white, and its counts on real data.

    python benchmarks/real_noise.py FIRST_SEED SEEDS [FAMILY ...]

With no arguments it runs the real data, beside a permutation test.
"""

import sys
import warnings
from collections import Counter

import numpy as np
from scipy.signal import lfilter

from rmtsym.spikes import detect

SHAPES = (500, 20), (200, 100), (80, 400)


def signal(rng, shape, rank):
    """Components well above the noise, of about 4 to 6 times the root of its larger side."""
    left, right = (np.linalg.qr(rng.standard_normal((side, rank)))[0] for side in shape)
    return left * rng.uniform(4, 6, rank) * max(shape) ** 0.5 @ right.T


def standardised(x):
    return (x - x.mean(axis=0)) / np.where(x.std(axis=0) > 0, x.std(axis=0), 1)


def white(rng, shape, rank):
    return signal(rng, shape, rank) + rng.standard_normal(shape)


def standardised_factors(rng, shape, rank):
    loadings = rng.uniform(0.5, 1.5, (rank, shape[1]))
    loadings[1:] *= rng.choice([-1, 1], loadings[1:].shape)
    return standardised(rng.standard_normal((shape[0], rank)) @ loadings + white(rng, shape, 0))


def uneven_columns(rng, shape, rank):
    return white(rng, shape, rank) * rng.lognormal(size=shape[1])


def dependent_rows(rng, shape, rank):
    return signal(rng, shape, rank) + lfilter([0.8], [1, -0.5], white(rng, shape, 0), axis=0)


def dependent_columns(rng, shape, rank):
    return dependent_rows(rng, shape[::-1], rank).T


def repeated_columns(rng, shape, rank):
    x = white(rng, shape, rank)
    x[:, : shape[1] // 10] = x[:, -(shape[1] // 10) :]
    return x


def many_components(rng, shape, rank):
    return 2 * signal(rng, shape, rank) + white(rng, shape, 0)


def poisson(rng, shape, rank):
    """Rates that vary between columns, and by a factor of about 2 between rank + 1 groups."""
    profiles = rng.lognormal(0, 1, shape[1]) * rng.lognormal(0, 0.7, (rank + 1, shape[1]))
    return rng.poisson(profiles[rng.integers(rank + 1, size=shape[0])])


def poisson_with_depths(rng, shape, rank):
    """The rows differ in their totals too, which is one of the components."""
    profiles = rng.lognormal(0, 1, shape[1]) * rng.lognormal(0, 0.7, (rank, shape[1]))
    depths = rng.lognormal(0.5, 0.5, (shape[0], 1))
    return rng.poisson(depths * profiles[rng.integers(rank, size=shape[0])])


def standardised_poisson(rng, shape, rank):
    return standardised((poisson_with_depths if rank else poisson)(rng, shape, rank))


def uneven_rows(rng, shape, rank):
    return signal(rng, shape, rank) + white(rng, shape, 0) * rng.lognormal(0, 0.4, (shape[0], 1))


def shuffled_dependent_rows(rng, shape, rank):
    return rng.permutation(dependent_rows(rng, shape, rank))


def ranks(family, shape):
    if family is many_components:
        return min(shape) // 4, min(shape) * 5 // 12
    return (1 if family in (standardised_factors, poisson_with_depths) else 0), 3


FAMILIES = [
    white,
    standardised_factors,
    uneven_columns,
    dependent_rows,
    dependent_columns,
    repeated_columns,
    many_components,
    poisson,
    poisson_with_depths,
    standardised_poisson,
    uneven_rows,
    shuffled_dependent_rows,
]


def quietly(x, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return detect(x, **options)


def rates(family, shape, rank, seeds):
    """The shares that are right, and wrong but trusted; and the commonest model."""
    found = [quietly(family(np.random.default_rng(seed), shape, rank)) for seed in seeds]
    right = np.mean([own.count == rank for own in found])
    misled = np.mean([own.count != rank and own.trusted for own in found])
    return right, misled, Counter(own.noise for own in found).most_common(1)[0][0]


def by_permutation(x, rng):
    """The leading singular values above the largest of 99 copies with each column shuffled."""
    copies = [np.linalg.svdvals(rng.permuted(x, axis=0)) for _ in range(99)]
    return int(np.argmin(np.linalg.svdvals(x) > np.max(copies, axis=0)))


def on_real_data():
    from skfolio.datasets import load_sp500_dataset
    from sklearn import datasets

    sets = {
        "wine": datasets.load_wine().data,
        "breast cancer": datasets.load_breast_cancer().data,
        "digits": datasets.load_digits().data,
        "20 stocks": load_sp500_dataset().pct_change().dropna().to_numpy(),
    }
    for name, x in sets.items():
        found, peer = (
            quietly(standardised(x)),
            by_permutation(standardised(x), np.random.default_rng(0)),
        )
        print(name, x.shape, found.count, found.noise, found.trusted, "permutations:", peer)


def on_families(first, count, *names):
    seeds = range(int(first), int(first) + int(count))
    for family in FAMILIES:
        if family.__name__ in names or not names:
            cells = [rates(family, s, r, seeds) for s in SHAPES for r in ranks(family, s)]
            text = (f"{right:.1%} {misled:.1%} {model}" for right, misled, model in cells)
            print(family.__name__, *text, sep=" | ", flush=True)


if __name__ == "__main__":
    on_families(*sys.argv[1:]) if sys.argv[1:] else on_real_data()
