"""Try to break the law engine on random trees with extreme parameters.

    python benchmarks/random_laws.py FIRST_SEED COUNT [doubles]

Each law must pass `check_law`, and agree with `oracle` inside its intervals, beside their edges, in
its gaps, at its atoms and off the axis. A law that raises, or takes too long, counts as refused.
With "doubles" each tree has a leaf from scipy.stats, and so is solved in double precision.
"""

import random
import signal
import sys
import time
import warnings
from collections import Counter
from fractions import Fraction
from itertools import pairwise

import numpy as np
import oracle
from scipy import stats

import rmtsym as rmt

TOLERANCE, DOUBLES_TOLERANCE = 1e-12, 1e-9
PATIENCE = 60  # seconds of CPU time for one law


class Expired(BaseException):
    """Not an Exception, which sympy might catch."""


def size(rng):
    """From 1e-6 to 1e6 one time in three, and otherwise near 1."""
    decades = 6 if rng.random() < 1 / 3 else 1
    return Fraction(f"{10 ** rng.uniform(-decades, decades):.3g}")


def near(rng, value):
    """The value itself, or one within 1e-3 to 1e-10 of it."""
    return value * (1 + Fraction(rng.choice([-1, 0, 1]), 10 ** rng.choice([3, 6, 9, 10])))


def leaf(rng, positive):
    kind, low = rng.random(), 0 if positive else -size(rng)
    if kind < 0.35:
        return "wishart", near(rng, 1) if rng.random() < 0.35 else size(rng)
    if kind < 0.55 and not positive:
        return "semicircle", size(rng)
    if kind > 0.95:
        return "uniform", Fraction(low), low + size(rng)
    values = {low, *(size(rng) for _ in range(rng.randint(1, 3)))}
    if len(values) > 2 and rng.random() < 0.5:
        values.remove(low)
    weights = [Fraction(rng.randint(1, 4)) for _ in values]
    if rng.random() < 0.5:  # an atom heavy enough to survive, or only just
        weights[0] = sum(weights[1:]) * rng.choice([near(rng, 1), 3, 9, size(rng)])
    return "atoms", sorted(values), [weight / sum(weights) for weight in weights]


def tree(rng, depth, positive=False):
    """One branch reaches the depth, and the others mostly stop short."""
    if depth == 0:
        return leaf(rng, positive)
    if depth == 1 and not positive and rng.random() < 0.15:  # at a cusp, or near one
        a, half = size(rng), Fraction(1, 2)
        return "sum", ("atoms", [-a, a], [half, half]), ("semicircle", near(rng, a * a))
    kinds = [
        "sum",
        "product",
        "affine",
        "inverse",
        "square",
        "mixture",
        "corner",
        "poisson",
        "noisy",
    ]
    (kind,), other = rng.choices(kinds, [8, 8, 3] + [1] * 6), rng.choice([0, 0, 0, depth - 1])
    first = tree(rng, depth - 1, (positive and kind != "square") or kind in ("inverse", "noisy"))
    match kind:
        case "sum" | "product":
            return kind, first, tree(rng, min(other, 1), positive or kind == "product")
        case "affine":
            signs = (1, rng.randint(0, 1)) if positive else rng.choices([-1, 1], k=2)
            return kind, first, signs[0] * size(rng), signs[1] * size(rng)
        case "inverse":
            return kind, ("affine", first, Fraction(1), size(rng))
        case "square":
            return kind, first
        case "mixture":
            return kind, first, leaf(rng, positive), 1 / (1 + size(rng))
        case "poisson":
            return kind, first, rng.choice([size(rng), near(rng, 1)])
        case "noisy":
            return kind, first, min(rng.choice([size(rng), near(rng, 1)]), 1), size(rng)
    return kind, first, 1 / (1 + size(rng))


def distribution(rng, positive):
    kinds = ["exponential", "pareto", "beta"] + ["normal", "cauchy"] * (not positive)
    kind = rng.choice(kinds)
    shapes = [Fraction(rng.randint(2, 24), 4) for _ in range({"pareto": 1, "beta": 2}.get(kind, 0))]
    return kind, *shapes


def tree_in_doubles(rng, depth, positive=False):
    """A distribution under a chain of operations, whose numbers lie within 1e-2 and 1e2."""
    if depth == 0:
        return distribution(rng, positive)
    number = Fraction(f"{10 ** (rng.uniform(-2, 2) * rng.choice([1, 0.5, 0.5])):.2g}")
    kinds = ["sum", "product", "inverse", "square", "mixture", "corner", "poisson", "noisy"]
    (kind,) = rng.choices([*kinds, "sum of copies", "product of copies"], [5, 5] + [1] * 8)
    needs_sign = kind in ("inverse", "noisy", "product of copies")
    first = tree_in_doubles(rng, depth - 1, (positive and kind != "square") or needs_sign)
    match kind:
        case "sum" | "product" | "mixture":
            signed = not positive and kind != "product"
            others = [("wishart", number), ("atoms", [1, 1 + number], [Fraction(1, 2)] * 2)]
            others += [distribution(rng, not signed), *[("semicircle", number)] * signed]
            return kind, first, rng.choice(others), *[1 / (1 + number)] * (kind == "mixture")
        case "inverse":
            return kind, ("affine", first, Fraction(1), number)
        case "square":
            return kind, first
        case "corner":
            return kind, first, 1 / (1 + number)
        case "poisson":
            return kind, first, number
        case "noisy":
            return kind, first, min(number, 1), Fraction(1)
    return kind, first, rng.choice([2, 3, 100] if kind == "sum of copies" else [2, 3])


def pareto(shape):
    """As a real power of another, so that such powers are checked too."""
    return rmt.from_distribution(stats.pareto(1.5 * float(shape))) ** 1.5


def built(model):
    kind, *parts = (built(part) if isinstance(part, tuple) else part for part in model)
    return {
        "semicircle": rmt.Semicircle,
        "wishart": rmt.MarchenkoPastur,
        "uniform": rmt.Uniform,
        "atoms": rmt.Atoms,
        "normal": lambda: rmt.from_distribution(stats.norm()),
        "cauchy": lambda: rmt.Uniform(-1, 1).map(lambda t: np.tan(np.pi * t / 2)),
        "exponential": lambda: rmt.from_density(lambda t: np.exp(-t), support=(0, np.inf)),
        "pareto": pareto,
        "beta": lambda a, b: rmt.from_distribution(stats.beta(float(a), float(b))),
        "sum of copies": lambda a, copies: rmt.free_sum(a, copies=copies),
        "product of copies": lambda a, copies: rmt.free_product(a, copies=copies),
        "sum": rmt.free_sum,
        "product": rmt.free_product,
        "affine": lambda a, scale, offset: scale * a + offset,
        "inverse": lambda a: a**-1,
        "square": lambda a: a**2,
        "mixture": lambda a, b, share: rmt.Mixture([a, b], [share, 1 - share]),
        "corner": rmt.Law.compress,
        "poisson": lambda jumps, rate: rmt.CompoundFreePoisson(rate, jumps),
        "noisy": rmt.covariance.information_plus_noise,
    }[kind](*parts)


def drawn(seed):
    rng = random.Random(seed)
    return tree(rng, *rng.choices([1, 2, 3, 4], [4, 3, 2, 1])), rng


def worst_error(model, rng):
    """The largest relative error at a few telling points. A density in a gap must be 0."""
    law = built(model)
    rmt.testing.check_law(law)
    atoms, ends = law.atoms(), law.ppf([0, 1])
    radius = max(abs(ends)) or 1.0

    def truth(x, y=None):
        return oracle.stieltjes(model, x, y or 1e-40 * abs(x), 1e9 * radius)

    points, errors = [], []
    if support := [tuple(map(float, interval)) for interval in law.support()]:
        edge, other = rng.choice(support)[:: rng.choice([-1, 1])]
        step = (other - edge) * 10 ** rng.uniform(-9, -3)
        points = [edge + (other - edge) * rng.random(), edge + step, edge - step]
        # At the centre of a symmetric gap m is 0, which has no relative error.
        gaps = [a + 0.4871 * (b - a) for (_, a), (b, _) in pairwise(support)]
        points += rng.sample(gaps, min(len(gaps), 1))
    points = [x for x in points if x not in map(float, atoms) and x not in np.ravel(support) and x]
    # A few points are read from the table, and the same among many are solved one by one.
    many = law.pdf(np.resize(points, 500)) if points else []
    for x, *densities in zip(points, law.pdf(points), many, strict=False):
        m = truth(x)
        errors += [abs(d * np.pi - m.imag) / (m.imag if d else 1e-8 * abs(m)) for d in densities]
        errors.append(abs(law.stieltjes(x) / m - 1))
    z = law.ppf(rng.random()) + radius * 10 ** rng.uniform(-12, 0) * (0.1 + 1j)
    errors.append(abs(law.stieltjes(z) / truth(z.real, z.imag) - 1))
    for x, mass in rng.sample(list(atoms.items()), min(len(atoms), 1)):
        at, z = ("affine", model, 1, -Fraction(str(x))), 1e-90 * radius * (1 + 3j)
        errors.append(abs(z * oracle.stieltjes(at, z.real, z.imag, 1e9 * radius) / float(mass) + 1))
    return np.max(errors)


def worst_error_in_doubles(seed):
    """The largest relative error at five quantiles, in a gap, and off the axis."""
    rng = random.Random(seed)
    model = tree_in_doubles(rng, *rng.choices([1, 2, 3], [5, 3, 1]))
    law = built(model)
    rmt.testing.check_law(law)
    atoms, radius = [*map(float, law.atoms())], max(abs(law.ppf([0.05, 0.95]))) or 1.0
    points = law.ppf([0.001, *(rng.random() for _ in range(3)), 0.999]).tolist()
    points += [(a + b) / 2 for (_, a), (b, _) in pairwise(law.edges())][:1]
    points = [x for x in points if x not in atoms and x]
    # A few points are solved one by one, and the same among many are read from the table.
    many, errors = law.pdf(np.resize(points, 2000)), []
    for x, *densities in zip(points, law.pdf(points), many, strict=False):
        m = oracle.stieltjes(model, x, 1e-40 * abs(x), 1e9 * max(radius, abs(x)))
        errors += [abs(d * np.pi - m.imag) / (m.imag if d else 1e-8 * abs(m)) for d in densities]
        errors.append(abs(law.stieltjes(x) / m - 1))
    z = law.ppf(rng.random()) + radius * 10 ** rng.uniform(-6, 0) * (0.1 + 1j)
    m = oracle.stieltjes(model, z.real, z.imag, 1e9 * max(radius, abs(z)))
    return np.max([*errors, abs(law.stieltjes(z) / m - 1)])


def outcome(seed, doubles):
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
    try:
        error = worst_error_in_doubles(seed) if doubles else worst_error(*drawn(seed))
        return (
            "right" if error < (DOUBLES_TOLERANCE if doubles else TOLERANCE) else "WRONG"
        ), error
    except AssertionError as error:
        return "WRONG", str(error)[-150:]
    except oracle.LostError as error:
        return "unchecked", error
    except (rmt.RmtsymError, Expired) as error:
        return "refused", repr(error)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _expired(*_):
    raise Expired


if __name__ == "__main__":
    warnings.simplefilter("error")
    signal.signal(signal.SIGVTALRM, _expired)
    first, count = map(int, sys.argv[1:3])
    tally, worst = Counter(), 0.0
    for seed in range(first, first + count):
        start = time.process_time()
        verdict, detail = outcome(seed, sys.argv[3:] == ["doubles"])
        tally[verdict] += 1
        worst = max(worst, detail) if verdict == "right" else worst
        print(seed, verdict, f"{time.process_time() - start:.1f} s", detail, flush=True)
    print(dict(tally), f"largest error {worst:.1e}")
