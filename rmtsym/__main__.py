"""Derive each formula in the catalogue, and verify it against simulation."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from rmtsym.plotting import _save_gallery
from rmtsym.verification._formulas import FORMULAS
from rmtsym.verification._formulas.formula import Formula
from rmtsym.verification._report import percent, table, verdict


def _main(
    arguments: Sequence[str] | None = None, formulas: Mapping[str, Formula] = FORMULAS
) -> int:
    parser = argparse.ArgumentParser(prog="python -m rmtsym", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"names, or parts of them: {', '.join(formulas)}")
    parser.add_argument("--seed", type=int, default=0, help="of the simulations (default: 0)")
    parser.add_argument(
        "--figure", type=Path, default=Path("rmtsym-formulas.png"), help="default: %(default)s"
    )
    options = parser.parse_args(arguments)
    for part in options.names:
        if not any(part in name for name in formulas):
            parser.error(f"no formula is named {part!r}. Choose from {', '.join(formulas)}.")
    if options.seed < 0:
        parser.error(f"--seed must not be negative, got {options.seed}.")
    if not options.figure.parent.is_dir() or options.figure.suffix not in (".png", ".pdf", ".svg"):
        parser.error(
            f"--figure must be a .png, .pdf or .svg in an existing folder, got {options.figure}."
        )

    names = [name for name in formulas if any(part in name for part in options.names or [""])]
    results = {name: formulas[name].run(options.seed) for name in tqdm(names, unit="formula")}
    reports = {name: report for name, (_, report) in results.items()}
    for name, (derived, _) in results.items():
        print(f"{name}\n    {derived}")
    rows = [
        (
            name,
            str(r.n),
            str(r.trials),
            f"{r.statistic:.3g}",
            f"{r.threshold:.3g}",
            percent(r.resolution),
            verdict(r),
        )
        for name, r in reports.items()
    ]
    heading = "formula", "n", "trials", "statistic", "threshold", "resolution", ""
    print("\n" + table([heading, *rows]))
    _save_gallery(reports, options.figure, options.seed)
    print(f"\nThe figure is {options.figure}")
    return 0 if all(reports.values()) else 1


if __name__ == "__main__":
    sys.exit(_main())
