"""Measure verify's false alarms and power. Prints the table in docs/verification.md."""

import numpy as np

import rmtsym as rmt

W, S = rmt.MarchenkoPastur, rmt.Semicircle
CASES = [  # law, n, trials, seeds
    # These are cheap to draw, from tridiagonal models or with no randomness at all.
    (S(), 1000, 4, 200),
    (W(0.5), 1000, 4, 200),
    (W(2), 1000, 4, 200),
    (rmt.Mixture([S(), W(0.5)]), 1000, 4, 200),
    (rmt.Atoms([1, 3, 7]), 1000, 4, 200),
    (rmt.RankOne(2, 1000), 1000, 4, 200),
    (rmt.Uniform(), 1000, 4, 200),
    # These need dense matrices. One trial costs a quarter, and is the weaker test of a wrong law.
    (rmt.Arcsine(), 1000, 1, 20),
    (rmt.KestenMcKay(3), 1000, 1, 20),
    (rmt.Wachter(0.5, 0.25), 1000, 1, 20),
    (rmt.FussCatalan(2), 1000, 1, 20),
    (rmt.CompoundFreePoisson(3, [-1, 2]), 1000, 1, 20),
    (rmt.Atoms([1, 3, 7]) @ W(0.1), 1000, 1, 20),
    # Other sizes.
    (S(), 1000, 1, 200),
    (S(), 250, 4, 200),
    (S(), 60, 4, 200),
    (S(), 3000, 4, 10),
]

print("| Law | n | Trials | Seeds | Threshold | True law: largest | False alarms ", end="")
print("| 5% too wide: smallest | Caught |\n" + "|---" * 9 + "|")
for law, n, trials, seeds in CASES:
    twin = 1.05 * law
    true = [rmt.verify(law, n, trials, seed) for seed in range(seeds)]
    wrong = [rmt.verify(twin, against=report.eigenvalues) for report in true]
    cells = [
        *(f"`{law}`", n, trials, seeds, f"{true[0].threshold:.2f}"),
        f"{np.max([report.statistic for report in true]):.2f}",
        sum(not report.passed for report in true),
        f"{np.min([report.statistic for report in wrong]):.3g}",
        sum(not report.passed for report in wrong),
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
