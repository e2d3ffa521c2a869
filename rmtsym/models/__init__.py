"""Learning problems: each predicts some numbers or spectra, and simulates them."""

from rmtsym.models._model import Model

__all__ = ["Model"]
