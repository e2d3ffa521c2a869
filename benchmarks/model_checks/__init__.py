"""The models' published formulas in multiple precision, for extreme_models.py to judge them by."""

from . import classification, optimisation, regression, spectra  # noqa: F401  (they fill CHECKS)
from .cases import CHECKS

__all__ = ["CHECKS"]
