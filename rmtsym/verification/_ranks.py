"""How well eigenvalues fit a law, measured in ranks.

Eigenvalues are rigid: the i-th of n stays within a rank or two of the quantile (i − ½)/n, where
one of n independent draws would stray by √n. A Kolmogorov–Smirnov p-value assumes the latter, and
so passes laws that are plainly wrong.
"""

import numpy as np

from rmtsym._core.errors import InvalidValueError
from rmtsym.laws import Law
from rmtsym.verification._report import Check


def threshold(n: int, trials: int) -> float:
    """A floor for finite-size bias, plus a fluctuation that grows like log n and averages out."""
    return float(1 + 0.6 * np.log(n) / trials)


def roundoff(eigenvalues: np.ndarray, bounded: bool = True) -> float:
    """How far computed eigenvalues may be from the true ones.

    Values that all fit in single precision are taken to have been computed in it. The largest
    values of a heavy tail are left out, or the bound would swallow the whole bulk.
    """
    with np.errstate(over="ignore", under="ignore"):
        single = np.array_equal(eigenvalues, eigenvalues.astype(np.float32))
    epsilon = np.finfo(np.float32 if single else float).eps
    size = np.quantile(np.abs(eigenvalues), 1 if bounded else 0.99)
    return float(epsilon * (16 if single else 8 * eigenvalues.shape[-1] ** 0.5) * size)


def compare(law: Law, eigenvalues: np.ndarray) -> tuple[Check, ...]:
    """The checks of a law against one sorted row of eigenvalues for each trial."""
    trials, n = eigenvalues.shape
    atoms = {float(x): float(mass) for x, mass in law.atoms().items()}
    bulk = n * float(1 - sum(law.atoms().values()))
    if law.support() and bulk < 1:
        raise InvalidValueError(
            f"n = {n} puts {bulk:.2g} eigenvalues in the continuous part of {law}, too few to "
            f"check it. Use n of at least {int(np.ceil(n / bulk))}."
        )
    if not law.support() and n * (least := min(atoms.values())) <= 0.5 and len(atoms) <= n:
        raise InvalidValueError(
            f"n = {n} puts no eigenvalue on the lightest atom of {law}, so it cannot be checked. "
            f"Use n of at least {int(np.ceil(1 / least))}."
        )
    # An eigenvalue owns the ranks of everything within round-off of it, such as an atom's.
    bounded = bool(np.isfinite(law.ppf([0, 1])).all())
    blur = roundoff(eigenvalues, bounded)
    lowest = n * law.cdf(np.nextafter(eigenvalues - blur, -np.inf))
    highest, rank = n * law.cdf(eigenvalues + blur), np.arange(n) + 0.5
    displacement = np.clip(rank, lowest, highest) - rank
    if not law.support():  # then an eigenvalue that is on no atom has no rank at all
        displacement[lowest == highest] = n
    statistic = float((displacement.mean(axis=0) ** 2).sum() / (bulk if law.support() else n))

    limit = threshold(n, trials) * law._node.spectra
    rows = [Check("rank displacement", statistic=statistic, threshold=limit)]
    if bounded:
        rows.append(Check("mean", float(law.mean()), float(eigenvalues.mean())))
        rows.append(Check("variance", float(law.var()), float(eigenvalues.var())))
    for x, mass in atoms.items() if len(atoms) <= 4 else ():
        rows.append(
            Check(f"atom at {x:.6g}", mass, float(np.mean(np.abs(eigenvalues - x) <= blur)))
        )
    return tuple(rows)
