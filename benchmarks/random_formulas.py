"""Try to catch a formula outside its regime, on random families of laws with symbols.

    python benchmarks/random_formulas.py FIRST_SEED COUNT

A family is a random tree or matrix expression in one to three symbols. Each formula that it gives
is compared with the numbers that `subs` gives first, on both sides of its transitions and on them.
So are `lambdify`, `to_source` and the formulas of a spike, and `derivation` must not crash. A
family counts as refused if it gives no formula at all, or takes too long.
"""

import random
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress

import numpy as np
import sympy as sp

import rmtsym as rmt
from rmtsym._core.errors import InvalidValueError
from rmtsym.verification._regimes import Comparison, agree, value

PATIENCE = 90  # seconds of CPU time for one family
POINTS = 6  # of those that the family's transitions call for, and two more are drawn blindly
REFUSALS = (rmt.NoClosedFormError, rmt.TooLargeError)

d, n, theta, z = sp.symbols("d n theta z")


class Expired(BaseException):
    """Not an Exception, which sympy might catch."""


class Family:
    """Draws the source of one law. Of its symbols, a and b have no assumptions."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.unused = self.rng.sample("abc", *self.rng.choices([1, 2, 3], [5, 4, 1]))
        self.used = []

    def parameter(self, *numbers):
        """A new symbol while there is one, now and then an old one, and otherwise a number."""
        if self.unused and self.rng.random() < 0.65:
            self.used.append(self.unused.pop())
            return self.used[-1]
        if self.used and self.rng.random() < 0.12:
            return self.rng.choice(self.used)
        return str(self.rng.choice(numbers))

    def size(self):
        return self.parameter(0.25, 0.5, 1, 2, 4)

    def share(self):
        return self.parameter(0.25, 0.5, 0.75)

    def real(self):
        return self.rng.choice(["", "", "-"]) + self.parameter(0.5, 1, 2, 3, 6)

    def leaf(self):
        def atoms():
            share = self.share()
            return f"Atoms([{self.rng.choice([0, 1, -1])}, {self.real()}], [{share}, 1 - {share}])"

        makers = {
            lambda: f"MarchenkoPastur({self.size()})": 8,
            lambda: f"Semicircle({self.size()})": 4,
            atoms: 5,
            lambda: f"MarchenkoPastur({self.size()}, {self.size()})": 1,
            lambda: f"Arcsine({self.real()}, 7)": 1,
            lambda: f"Uniform({self.real()}, 7)": 0.5,
            lambda: f"KestenMcKay({self.parameter(2, 3)})": 0.5,
            lambda: f"Wachter({self.size()}, {self.share()})": 1,
        }
        return self.chosen(makers)

    def tree(self, depth):
        if depth == 0:
            return self.leaf()
        inner, real = self.tree(depth - 1), self.real
        makers = {
            lambda: f"({inner} + {self.leaf()})": 3,
            lambda: f"({inner} @ {self.leaf()})": 3,
            lambda: f"({real()} * {inner} + {real()})": 2,
            lambda: f"({inner} ** -1)": 2,
            lambda: f"(({inner} + {real()}) ** -1)": 4,
            lambda: f"{inner}.mobius({real()}, {self.rng.choice([0, 1])}, 1, {real()})": 3,
            lambda: f"({inner} ** 2)": 1,
            lambda: f"{inner}.compress({self.share()})": 2,
            lambda: f"{inner}.companion({self.size()})": 1,
            lambda: f"Mixture([{inner}, Atoms([{real()}])], [0.75, 0.25])": 1,
            lambda: f"CompoundFreePoisson({self.size()}, {inner})": 0.5,
        }
        return self.chosen(makers)

    def expression(self):
        real = self.real
        makers = {
            lambda: f"(W + {real()} * I).inv(), {{{self.size()}: d / n}}": 3,
            lambda: f"W @ (W + {real()} * I).inv(), {{{self.size()}: d / n}}": 2,
            lambda: f"{real()} * W.inv() + {real()} * I, {{{self.size()}: d / n}}": 1,
            lambda: f"(X.T @ X / n + {real()} * Identity(n)).inv(), {{{self.size()}: d / n}}": 1,
            lambda: f"X.T @ (W + {real()} * I).inv() @ X / n, {{{self.size()}: d / n}}": 1,
            lambda: f"({real()} * H + {real()} * I).inv()": 2,
            lambda: f"{real()} * W + {real()} * H, {{{self.size()}: d / n}}": 1,
            lambda: f"{real()} * H @ H + {real()} * I": 1,
            lambda: f"{real()} * W + {real()} * I, {{{self.size()}: d / n}}": 1,
        }
        return f"spectrum({self.chosen(makers)})"

    def chosen(self, makers):
        return self.rng.choices([*makers], [*makers.values()])[0]()

    def source(self):
        if self.rng.random() < 0.12:
            return self.expression()
        return self.tree(*self.rng.choices([0, 1, 2, 3], [1, 12, 6, 1]))


def built(source):
    X, G = rmt.GaussianMatrix("X", d, n), rmt.GaussianMatrix("G", d, d)
    names = {"a": sp.Symbol("a"), "b": sp.Symbol("b"), "c": sp.Symbol("c", positive=True)}
    names |= {"X": X, "W": X @ X.T / n, "H": (G + G.T) / sp.sqrt(2 * d), "I": sp.Identity(d)}
    return eval(
        source,
        {
            **{k: getattr(rmt, k) for k in dir(rmt) if k[0].isupper()},
            **names,
            "spectrum": rmt.spectrum,
            "d": d,
            "n": n,
            "Identity": sp.Identity,
        },
    )


def drawn(seed):
    """The source and the law of the first family that has symbols, and is a law somewhere."""
    for attempt in range(100):
        source = Family(f"{seed}.{attempt}").source()
        with suppress(InvalidValueError):
            if (law := built(source)).free_symbols and has_members(law):
                return source, law
    raise RuntimeError(f"seed {seed} gave no family")


def has_members(law):
    rng, symbols = random.Random(0), sorted(law.free_symbols, key=str)
    for _ in range(12):
        with suppress(InvalidValueError):
            values = {s: rng.choice([-7.3, -0.31, 0.23, 0.61, 2.7, 9.1]) for s in symbols}
            return law.subs(values).moment(0) == 1
    return False


def check_exports(law, members, tally):
    symbols, module = sorted(law.free_symbols, key=str), {}
    functions = [law.lambdify("stieltjes", [z, *symbols])]
    with suppress(*REFUSALS):
        exec(law.to_source(), module)
        functions.append(module["stieltjes"])
    for values, member in members:
        if not all(v.is_Rational and sp.Rational(str(float(v))) == v for v in values.values()):
            continue  # as floats they would be other values
        point = member.ppf(0.4) + 0.1j * (np.ptp(member.ppf([0.1, 0.9])) or 1)
        for function in functions:
            try:
                given = function(point, *(float(values[s]) for s in symbols))
            except (ValueError, ArithmeticError):
                tally["export refused"] += 1
            else:
                true = member.stieltjes(point)
                assert agree(given, true, 0), f"{function} gives {given} at {values}, not {true}"
                tally["right"] += 1


def population(law, value):
    return rmt.spikes.population(law, sp.Rational(3, 10), 1 + value)


def check_spike(law, members, tally, rng):
    make = rng.choice([rmt.spikes.additive, rmt.spikes.multiplicative, population])
    try:
        formulas = {name: getattr(make(law, theta), name)() for name in ("location", "overlap")}
        formulas["threshold"] = make(law, theta).threshold()
    except (*REFUSALS, InvalidValueError):
        tally["spike refused"] += 1
        return
    for values, member in members[:3]:
        for strength in (
            sp.Rational(rng.choice([-93, -37]), 100),
            sp.Rational(rng.choice([29, 913]), 100),
        ):
            try:
                # The solver in the gaps, which shares nothing with the formulas.
                spike = make(member, strength)
                numbers = {"threshold": spike._thresholds(), **spike._solved}
            except rmt.RmtsymError:
                continue
            for name, formula in formulas.items():
                given, true = value(formula.subs({**values, theta: strength})), numbers[name][0]
                assert given is None or agree(given, true, 1), (
                    f"the {name} of {spike} is {given} by its formula at {values}, and not {true}"
                )
                tally["silent" if given is None else "right"] += 1


def compared(law, seed):
    comparison = Comparison(law)
    members = comparison.members(POINTS, drawn=2)
    for member in members:
        comparison.check(*member)
    check_exports(law, members, comparison.tally)
    if seed % 2:
        check_spike(law, members, comparison.tally, random.Random(seed))
    if seed % 4 == 0:
        assert "nan" not in law.derivation().text()
    return comparison


def outcome(seed):
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
    source = ""
    try:
        source, law = drawn(seed)
        comparison = compared(law, seed)
        return "right" if comparison.formulas else "refused", source, comparison.tally
    except AssertionError as error:
        return "WRONG", f"{source}: {str(error)[:600]}", {}
    except (rmt.RmtsymError, Expired) as error:
        return "refused", f"{source}: {error!r}", {}
    except Exception:
        return "CRASHED", f"{source}: {traceback.format_exc(limit=-6)}", {}
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _expired(*_):
    raise Expired


if __name__ == "__main__":
    warnings.simplefilter("error")
    signal.signal(signal.SIGVTALRM, _expired)
    first, count = map(int, sys.argv[1:])
    families, values = Counter(), Counter()
    for seed in range(first, first + count):
        start = time.process_time()
        verdict, detail, tally = outcome(seed)
        families[verdict] += 1
        values.update(tally)
        print(
            seed, verdict, f"{time.process_time() - start:.1f} s", detail, dict(tally), flush=True
        )
    print("families", dict(families), "values", dict(values))
