"""Keeping a name that runs from right to left from reordering the text around it."""

import re

_CONTROLS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_LETTER = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_JOINERS = "\u200c\u200d"  # part of the spelling of Persian names
_RUN = re.compile(f"[{_LETTER}](?:[-_.,' {_JOINERS}]{{0,2}}[{_LETTER}])*")


def without_controls(text: str) -> str:
    """Without the invisible marks that change the direction of what follows."""
    return _CONTROLS.sub("", text)


def isolated(text: str) -> str:
    """With each right-to-left run fenced off, so that a score after it stays after it."""
    return _RUN.sub("\u2068\\g<0>\u2069", without_controls(text))


def for_terminal(text: str) -> str:
    """Names and notes come from students, so no control character reaches the terminal."""
    kept = (c if c.isprintable() or c in f"\n{_JOINERS}" else " " for c in without_controls(text))
    return isolated("".join(kept))
