"""Learning problems: each predicts some numbers or spectra, and simulates them."""

from rmtsym._core.model import Model

__all__ = ["Model"]
