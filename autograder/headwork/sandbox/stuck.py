"""Finding the line on which a call spends its time, after a test has run out of it."""

import contextlib
import linecache
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any


class Stuck(BaseException):
    """Its text is the place and the line."""


@contextlib.contextmanager
def watched(seconds: float, is_students: Callable[[str], bool]) -> Iterator[None]:
    """Stop any one call of the student's code after ``seconds``; never if that is 0."""
    if not seconds:
        yield
        return
    depth, began = 0, 0.0
    lines: Counter[tuple[int, str, int]] = Counter()

    def on_call(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal depth, began
        if not is_students(frame.f_code.co_filename):
            return None
        if depth == 0:
            began = time.process_time()
            lines.clear()
        depth += 1
        return on_line

    def on_line(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal depth
        depth -= event == "return"
        elapsed = time.process_time() - began
        if event == "line" and elapsed > seconds / 2:
            lines[depth, frame.f_code.co_filename, frame.f_lineno] += 1
            if elapsed > seconds:
                # The loop that is not ending is the outermost one that still turns.
                _, file, line = min([place for place in lines if lines[place] > 1] or lines)
                raise Stuck(f"{file}, line {line}\n    {linecache.getline(file, line).strip()}")
        return on_line

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(before)
