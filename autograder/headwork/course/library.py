"""Released names for what is now in ``mistakes``."""

from headwork.course.brought import load_mistakes as load_library
from headwork.course.mistakes import Breach, Mistake
from headwork.course.mistakes import KnownMistakes as Library

__all__ = ["Breach", "Library", "Mistake", "load_library"]
