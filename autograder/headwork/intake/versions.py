"""Recognising syntax that only a newer Python can read, whichever Python is running."""

import ast
import re
import sys
import warnings
from dataclasses import dataclass

OLDEST = (3, 11)  # that a grader may run on
_TYPE_SYNTAX = re.compile(r"(?m)^[ \t]*((def|class) +\w+\[|type +\w+(\[.*\])? *=)")
_TOKEN = re.compile(r"(?s)\\[^{}]|(?:(?<!\w)(?i:rf|fr|f))?(?:\"\"\"|'''|\"|')|\{\{|[{}#\n]")


@dataclass
class _String:
    quote: str
    formatted: bool
    depth: int = 0  # of braces; at 0 we are in its text


def needs_newer_python(source: str) -> bool:
    """Whether Python 3.11 rejects this source for syntax that a later one accepts."""
    if _parses(source, sys.version_info[:2]):
        return not _parses(source, OLDEST) or _has_newer_f_string(source)
    is_oldest = sys.version_info[:2] == OLDEST
    return is_oldest and (bool(_TYPE_SYNTAX.search(source)) or _has_newer_f_string(source))


def _parses(source: str, version: tuple[int, int]) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source, feature_version=version)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _has_newer_f_string(source: str) -> bool:
    """Since 3.12 the braces may hold the string's own quotes, a backslash or a line break.

    ``feature_version`` does not turn that off, and an older tokenizer cannot find such a string.
    """
    strings: list[_String] = []
    newer = False
    position = 0
    while len(strings) < 100 and (match := _TOKEN.search(source, position)):
        token, position = match[0], match.end()
        quote = token.lstrip("fFrR") if token[0] != "\\" and token[-1] in "'\"" else ""
        inner = strings[-1] if strings else None
        newer |= token[0] == "\\" and len(strings) > 1
        if inner and not inner.depth:
            if quote.startswith(inner.quote):
                position -= len(quote) - len(inner.quote)
                strings.pop()
                if newer and not strings:
                    return True
            elif token == "\n" and len(inner.quote) == 1:  # never closed: an error in any Python
                strings, newer = [], False
            elif token == "{" and inner.formatted:
                inner.depth = 1
        elif quote:
            newer |= any(quote.startswith(outer.quote) for outer in strings)
            strings.append(_String(quote, formatted=quote != token))
        elif inner:
            inner.depth += token.count("{") - token.count("}")
            newer |= token == "\n" and len(inner.quote) == 1
        elif token == "#":
            position = source.find("\n", position) + 1 or len(source)
    return False
