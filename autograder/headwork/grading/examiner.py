"""Released names for what is now in ``tester``."""

from headwork.grading.tester import Ask, Finding, value_of
from headwork.grading.tester import Tester as Examiner

__all__ = ["Ask", "Examiner", "Finding", "value_of"]
