"""Measure verify's false alarms and power. Prints the table in docs/verification.md."""

import numpy as np

import rmtsym as rmt

W, S = rmt.MarchenkoPastur, rmt.Semicircle
CASES = [  # law, n, trials, entries, seeds
    (S(), 1000, 4, "gaussian", 200),
    (W(0.5), 1000, 4, "gaussian", 200),
    (W(2), 1000, 4, "gaussian", 200),
    (rmt.Atoms([1, 3, 7]), 1000, 4, "gaussian", 1),
    (rmt.RankOne(2, 1000), 1000, 4, "gaussian", 1),
    (W(1), 1000, 4, "rademacher", 20),
    (rmt.Atoms([1, 3, 7]) @ W(0.1), 1000, 4, "gaussian", 20),
    (rmt.Atoms([-1, 1]) + rmt.Atoms([0, 1, 3]), 1000, 4, "gaussian", 20),
    (rmt.free_product(*[W(1)] * 5), 1000, 4, "gaussian", 10),
    (S(), 1000, 1, "gaussian", 200),
    (S(), 250, 4, "gaussian", 200),
    (S(), 60, 4, "gaussian", 200),
    (S(), 3000, 4, "gaussian", 5),
]

print("| Law | n | Trials | Seeds | Threshold | True law: largest | False alarms ", end="")
print("| 5% too wide: smallest | Caught |\n" + "|---" * 9 + "|")
for law, n, trials, entries, seeds in CASES:
    twin = 1.05 * law
    true = [rmt.verify(law, n, trials, seed, entries=entries) for seed in range(seeds)]
    wrong = [rmt.verify(twin, against=report.eigenvalues) for report in true]
    cells = [
        f"`{law}`" + ("" if entries == "gaussian" else f", {entries}"),
        *(n, trials, seeds, f"{true[0].threshold:.2f}"),
        f"{np.max([report.statistic for report in true]):.2f}",
        sum(not report.passed for report in true),
        f"{np.min([report.statistic for report in wrong]):.3g}",
        sum(not report.passed for report in wrong),
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
