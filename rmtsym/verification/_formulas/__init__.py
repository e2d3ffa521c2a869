"""The catalogue that ``python -m rmtsym`` derives and verifies. A formula is one entry."""

from rmtsym.verification._formulas import laws

FORMULAS = {**laws.FORMULAS}
