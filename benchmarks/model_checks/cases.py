"""What a check is, and how its parameters are drawn. A draw is a function of a generator."""

from collections.abc import Callable
from typing import NamedTuple

CHECKS = []


class Check(NamedTuple):
    """``compare`` maps a case to {name: (prediction, reference)}.

    A third entry is the absolute accuracy of a prediction, where the manual states one.
    """

    compare: Callable
    cases: int
    digits: int  # of the references
    draws: dict  # one for each argument of compare

    def draw(self, rng):
        case = {}
        for name, draw in self.draws.items():
            case[name] = draw.function(rng, **case) if isinstance(draw, Dependent) else draw(rng)
        return case


class Dependent(NamedTuple):
    """A draw that also takes the arguments before it, as one beside their threshold must."""

    function: Callable


def check(cases, digits, **draws):
    return lambda compare: CHECKS.append(Check(compare, cases, digits, draws))


def paired(model, names, references, *arguments):
    """The predictions of the named methods, each beside its reference."""
    pairs = zip(names.split(), references, strict=True)
    return {name: (getattr(model, name)(*arguments), value) for name, value in pairs}


def one_of(*options):
    """Each option is a value or a draw."""

    def draw(rng):
        chosen = options[rng.integers(len(options))]
        return chosen(rng) if callable(chosen) else chosen

    return draw


def times(factor, draw):
    return lambda rng: factor * draw(rng)


def decades(most):
    """Up to so many decades from 1, either way."""
    return lambda rng: 10 ** rng.uniform(-most, most)


def count(most, least=1):
    return lambda rng: int(least * (most / least) ** rng.random())


def near_one(rng):
    return 1 + one_of(-1, 1)(rng) * 10 ** rng.uniform(-12, -1)


size = decades(6)
wide = one_of(decades(1), decades(6), decades(12))
ratio = one_of(1.0, near_one, wide, wide)
amount = one_of(0.0, wide, wide, wide)
fraction = one_of(lambda rng: rng.random(), lambda rng: 1 / (1 + decades(9)(rng)))
