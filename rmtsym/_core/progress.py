"""A bar for long work. It shows in a terminal or a notebook, and never in a script's output."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")

_PATIENCE = 2  # the seconds before a bar appears


def progress(items: Iterable[Item], description: str) -> Iterable[Item]:
    from tqdm import tqdm  # slow to import

    # A notebook's stream is no terminal, and tqdm reads None as "only on a terminal".
    disable = False if "ipykernel" in sys.modules else None
    return tqdm(items, description, leave=False, disable=disable, delay=_PATIENCE)
