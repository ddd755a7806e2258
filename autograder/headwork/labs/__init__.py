"""Labs: a student's own code runs a real model, or trains on real data."""

from headwork.files import BUILT_IN
from headwork.imports import LIBRARY
from headwork.labs.lab import Lab, Step

# Courses may import the built-in course's library from here, as ``headwork.labs.text``.
__path__.append(str(BUILT_IN / LIBRARY))

__all__ = ["Lab", "Step"]
