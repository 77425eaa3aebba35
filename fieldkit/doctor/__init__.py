"""Is this computer ready to work offline?"""

from fieldkit.doctor.examination import Check, examine

__all__ = ["Check", "examine"]
