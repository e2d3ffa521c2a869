"""Theory against simulation."""

from rmtsym.verification._report import Check, Report
from rmtsym.verification._verify import verify

__all__ = ["Check", "Report", "verify"]
