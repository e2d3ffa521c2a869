"""Derive formulas of random matrix theory, and verify each against simulation."""

import argparse
import io
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from rmtsym._core.errors import RmtsymError
from rmtsym.plotting._gallery import Panel, gallery
from rmtsym.verification import Report
from rmtsym.verification._formulas import FORMULAS, HEADLINES
from rmtsym.verification._formulas.formula import Formula
from rmtsym.verification._report import percent

_WIDTHS = 40, 100  # the least that leaves room beside the margin, and the most that reads well
_MARGIN = 11  # where the text starts, after a label such as "Formula"
_MOST_NUMBERS = 5  # that are shown beside their measurements, for one formula
_MOST_PANELS = 16  # that one screen can show
# A line may end at a space, unless a sign would be left behind, or else at a product or quotient.
_BREAKS = re.compile(r"(?<![-+−=<>]) (?=[^=])|(?<=[^*])[*/](?=[^* ])")
_PREFACE = (
    "Each formula is derived now, and then compared with random matrices. A spectrum passes if "
    "the sorted eigenvalues are within a rank or two of their predicted places. A number passes "
    "if chance and finite size explain its error."
)


def _main(
    arguments: Sequence[str] | None = None, formulas: Mapping[str, Formula] = FORMULAS
) -> int:
    options = _options(arguments, formulas)
    if options.demo and not options.names:
        names = [name for name in HEADLINES if name in formulas]
    else:
        names = [name for name in formulas if any(part in name for part in options.names or [""])]
    _allow_symbols()
    if options.list:
        margin = max(map(len, names)) + 2
        for name in names:
            _say(formulas[name].title, name, min(margin, _width() // 2))
        return 0

    _say(_PREFACE)
    print()
    panels = []
    for k, name in enumerate(names, start=1):
        if (report := _run(name, formulas[name], f"{k}/{len(names)}", options.seed)) is not None:
            panels.append(Panel(name, formulas[name], report))
    passed = [panel.name for panel in panels if panel.report.passed]
    failed = [name for name in names if name not in passed]
    _say(f"{len(passed)} of {len(names)} passed. {'FAILED: ' * bool(failed)}{', '.join(failed)}")
    if panels:
        _draw(panels, options.figure, options.seed)
    if options.demo:
        _say(f"There are {len(formulas)} formulas in all. To see them: python -m rmtsym --list")
    return 1 if failed else 0


def _options(
    arguments: Sequence[str] | None, formulas: Mapping[str, Formula]
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m rmtsym",
        description=__doc__,
        epilog="The exit code is 0 if all pass, 1 if any fails, and 2 for a bad argument.",
    )
    parser.add_argument("names", nargs="*", help="names, or parts of them (default: every formula)")
    parser.add_argument(
        "--demo", action="store_true", help="with no names, run only the headline results"
    )
    parser.add_argument("--list", action="store_true", help="name the formulas, and run nothing")
    parser.add_argument("--seed", type=int, default=0, help="of the simulations (default: 0)")
    parser.add_argument(
        "--figure",
        type=Path,
        default=Path("rmtsym-formulas.png"),
        help="a .png, .pdf or .svg file to write (default: %(default)s)",
    )
    options = parser.parse_intermixed_args(arguments)
    for part in options.names:
        if not any(part in name for name in formulas):
            message = f"no formula is named {part!r}. Choose from {', '.join(formulas)}."
            parser.error(textwrap.fill(message, _width(), break_on_hyphens=False))
    if options.seed < 0:
        parser.error(f"--seed must not be negative, got {options.seed}.")
    if not options.figure.parent.is_dir() or options.figure.suffix not in (".png", ".pdf", ".svg"):
        parser.error(
            f"--figure must be a .png, .pdf or .svg in an existing folder, got {options.figure}."
        )
    return options


def _run(name: str, formula: Formula, place: str, seed: int) -> Report | None:
    """Print one entry: its words at once, and the rest when it is done. None means no verdict."""
    _say(f"[{place}] {formula.title} ({name})" if formula.title else f"[{place}] {name}")
    if formula.words:
        _say(formula.words, "  Matrix", _MARGIN)
    try:
        derived, report = formula.run(seed)
    except RmtsymError as error:
        _say(f"FAILED, as it could not be checked: {error}", "  Verdict", _MARGIN)
        print()
        return None
    for label, lines in (
        ("  Formula", derived.splitlines()),
        ("  Verdict", _verdict(formula, report)),
    ):
        for k, line in enumerate(lines):
            _say(line, "" if k else label, _MARGIN, hanging=2)
    print()
    return report


def _verdict(formula: Formula, report: Report) -> Iterator[str]:
    """The outcome, and then the numbers that were compared, with those that failed first."""
    # Some entries share their values with others, so only those that the words name are shown.
    named = set(re.findall(r"\w+", formula.words, re.ASCII))
    values = [f"{s} = {v}" for s, v in formula.values.items() if s.name in named and not np.ndim(v)]
    setting = f" at {', '.join(values)}," if values else ""
    outcome = "FAILED" if not report else "PASSED" if report.conclusive else "PASSED (inconclusive)"
    seen = f" An error of {percent(report.resolution)} would have been seen." if report else ""
    runs = f"{report.trials} simulations of size {report.n}"
    runs = f"{report.trials * report.n} simulations" if formula.repeats else runs
    yield f"{outcome}{setting} on {runs}.{seen}"
    checks = sorted((c for c in report.checks if c.threshold), key=lambda check: check.passed)
    for check in checks[:_MOST_NUMBERS]:
        if check.theory is None:
            found = f"mean square {check.statistic:.3g}, where {check.threshold:.3g} is allowed"
        else:
            found = f"theory {check.theory:.4g}, simulation {check.simulated:.4g}"
        yield f"{check.name.replace('_', ' ')}: {found}{'' if check.passed else ' (FAILED)'}"
    if len(checks) > _MOST_NUMBERS:
        yield f"and {len(checks) - _MOST_NUMBERS} more"


def _draw(panels: list[Panel], path: Path, seed: int) -> None:
    """Of too many formulas for one figure, the failures come first, and then the headlines."""
    count = len(panels)
    if count > _MOST_PANELS:
        panels = sorted(panels, key=lambda own: (own.report.passed, own.name not in HEADLINES))
    gallery(panels[:_MOST_PANELS], seed).savefig(path)
    print(f"The figure is {path}")
    if count > _MOST_PANELS:
        _say(f"It shows {_MOST_PANELS} of the {count} formulas. Name any others to draw them.")


def _width() -> int:
    return int(np.clip(shutil.get_terminal_size().columns, *_WIDTHS))


def _say(text: str, label: str = "", margin: int = 0, hanging: int = 0) -> None:
    """Print text at the terminal's width, beside a label. A formula breaks before a sign."""
    if len(label) >= margin > 0:
        print(label)
        label = ""
    lines = [label.ljust(margin)]
    for piece in _pieces(text, _width() - margin - hanging):
        if len(lines[-1] + piece.rstrip()) > _width():
            lines.append(" " * (margin + hanging))
        lines[-1] += piece
    print("\n".join(line.rstrip() for line in lines), flush=True)


def _pieces(text: str, room: int) -> list[str]:
    """Parts that each fit on a line. Brackets are split last, and products only after sums."""
    if len(text.rstrip()) <= room:
        return [text]
    depths = list(accumulate((c == "(") - (c == ")") for c in text))
    costs = {cut.end(): (depths[cut.start()], cut[0] != " ") for cut in _BREAKS.finditer(text)}
    least = min(costs.values(), default=None)
    cuts = [0, *([k for k, cost in costs.items() if cost == least] or [room]), len(text)]
    return [piece for a, b in pairwise(cuts) for piece in _pieces(text[a:b], room)]


def _allow_symbols() -> None:
    """Write UTF-8 to a stream that could not take the symbols, such as a pipe on Windows."""
    if isinstance(sys.stdout, io.TextIOWrapper) and "utf" not in sys.stdout.encoding.lower():
        sys.stdout.reconfigure(encoding="utf-8")


if __name__ == "__main__":
    sys.exit(_main())
