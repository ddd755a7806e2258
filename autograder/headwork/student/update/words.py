"""Two people's edits of one short text, put together word by word."""

import difflib
import itertools
import re

MAX_WORDS = 4000
_WORD = re.compile(r"\d[\d_.]*(?:[eE][-+]?\d+)?|\w+|\s+|.")
Edit = tuple[int, int, str]  # which words of the original go, and what takes their place


def both_edits(original: str, mine: str, theirs: str) -> str | None:
    """None where the two have changed the same words."""
    words = _WORD.findall(original)
    if any(len(_WORD.findall(text)) > MAX_WORDS for text in (original, mine, theirs)):
        return None
    edits = sorted({*_edits(words, mine), *_edits(words, theirs)})
    if any(b[0] < a[1] or a[:2] == b[:2] for a, b in itertools.pairwise(edits)):
        return None
    for start, stop, text in reversed(edits):
        words[start:stop] = [text]
    return "".join(words)


def _edits(words: list[str], edited: str) -> list[Edit]:
    others = _WORD.findall(edited)
    steps = difflib.SequenceMatcher(None, words, others, autojunk=False).get_opcodes()
    return [(a, b, "".join(others[c:d])) for kind, a, b, c, d in steps if kind != "equal"]
