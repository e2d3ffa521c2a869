"""Every model at extreme parameters, against the references in model_checks/.

Beside a threshold, the last digits of a parameter decide the leading digits of the answer. So the
part of an error is excused that moving each parameter by 1e-14 would cause, which is how far a
float may move as it is made exact. A case is wrong if the rest exceeds 1e-9 relatively, or if it
warns, hangs or crashes. It counts as raised if it gets one of the toolkit's errors.

The table goes to stdout, and each case that is wrong or raises goes to stderr.
"""

import argparse
import signal
import sys
import warnings
import zlib
from collections import Counter

import numpy as np
from model_checks import CHECKS
from mpmath import mp

import rmtsym as rmt

TOLERANCE, NUDGE, SECONDS = 1e-9, 1e-14, 60
COLUMNS = "Cases", "Values", "Excused", "Raised", "Wrong"


def difference(value, reference, *excuses):
    """Relative, but for numbers that are near to underflow."""
    value, reference = float(value), float(reference)
    error = (abs(value - reference) - sum(excuses)) / max(abs(value), abs(reference), 1e-290)
    return 0 if value == reference else np.inf if np.isnan(error) else error


def judge(compare, case):
    """Each prediction's error, and what was excused of those that needed it."""
    pairs = compare(**case)
    errors = {name: difference(*pair) for name, pair in pairs.items()}
    excuses = {name: 0 for name, error in errors.items() if error > TOLERANCE}
    for key, value in case.items():
        if isinstance(value, float) and value and max(errors.values()) > TOLERANCE:
            nudged = [compare(**case | {key: value * (1 + k * NUDGE)}) for k in (-1, 1)]
            for name in excuses:
                moves = [abs(other[name][1] - pairs[name][1]) for other in nudged if name in other]
                excuses[name] += float(max(filter(mp.isfinite, moves), default=0))
                errors[name] = difference(*pairs[name], excuses[name])
    return errors, excuses


def run(check, seed):
    """A count for each of the columns."""
    name, tally = check.compare.__name__, Counter(Cases=check.cases)
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    for _ in range(check.cases):
        signal.alarm(SECONDS)
        try:
            with mp.workdps(check.digits):
                errors, excuses = judge(check.compare, case := check.draw(rng))
        except Exception as error:
            tally["Raised" if isinstance(error, rmt.RmtsymError) else "Wrong"] += 1
            print(name, case, repr(error), file=sys.stderr)
            continue
        bad = {key: f"{error:.1e}" for key, error in errors.items() if error > TOLERANCE}
        tally.update(Values=len(errors), Excused=len(excuses) - len(bad), Wrong=int(bool(bad)))
        if bad:
            print(name, case, bad, file=sys.stderr)
    return tally


def hang(*_):
    raise TimeoutError(f"no answer in {SECONDS} s")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("seed", nargs="?", type=int, default=0)
    parser.add_argument("part", nargs="?", default="", help="of the names of the checks to run")
    options, total = parser.parse_args(), Counter()
    warnings.simplefilter("error")
    signal.signal(signal.SIGALRM, hang)
    row("Check", *COLUMNS)
    row("---", *["---:"] * len(COLUMNS))
    for check in CHECKS:
        if options.part in (name := check.compare.__name__):
            total += (tally := run(check, options.seed))
            row(name, *(tally[column] for column in COLUMNS))
    row("all", *(total[column] for column in COLUMNS))
    return total["Wrong"] > 0


if __name__ == "__main__":
    sys.exit(main())
