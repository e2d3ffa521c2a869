"""Gaussian elimination on the nodes of a signal-flow graph, whose entries do not commute."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from rmtsym._algebra.words import Side
from rmtsym.matrices._equivalents.algebra import Algebra, Element, scaled, total

Blocks = dict[tuple[Any, Any], Element]
Pivot = tuple[Element, Side]


def eliminated(
    matrix: Blocks,
    sides: Mapping[Any, Side],
    algebra: Algebra,
    inverse: Callable[[Element, Side], Element],
    reluctance: Callable[[Hashable, Element], Any],
    tidied: Callable[[Element], Element] | None = None,
) -> tuple[Blocks, list[Pivot]]:
    """The Schur complement of the nodes that have ``sides``, and the pivots on the way.

    The node with the least ``reluctance`` goes first, and among equals that with the least fill.
    Each new entry is ``tidied``, or else shortened. It raises ZeroDivisionError if only pivots of 0
    are left.
    """
    rows: dict[Any, dict[Any, Element]] = defaultdict(dict)
    columns: dict[Any, dict[Any, None]] = defaultdict(dict)  # an ordered set
    for (i, j), entry in matrix.items():
        if entry:
            rows[i][j], columns[j][i] = entry, None

    def rank(node: Any) -> tuple:
        pivot = rows[node].get(node, {})
        fill = (len(rows[node]) - 1) * (len(columns[node]) - 1)
        return not pivot, reluctance(node, pivot), len(pivot.keys() - {()}), fill

    left, pivots = dict(sides), list[Pivot]()
    while left:
        node = min(left, key=rank)
        if node not in rows[node]:
            raise ZeroDivisionError
        pivots.append((rows[node].pop(node), left.pop(node)))
        gain, row = scaled(inverse(*pivots[-1]), -algebra.one), rows.pop(node)
        for j in row:
            del columns[j][node]
        for i in [i for i in columns.pop(node) if i != node]:
            through = algebra.product(rows[i].pop(node), gain)
            for j, entry in row.items():
                new = total([rows[i].pop(j, {}), algebra.product(through, entry)])
                columns[j].pop(i, None)
                if new := (tidied or algebra.shortened)(new):
                    rows[i][j], columns[j][i] = new, None
    return {(i, j): entry for i, row in rows.items() for j, entry in row.items()}, pivots
