"""Values as a student can read them: whole and ready to paste if small, and in outline if not."""

import dataclasses
import inspect
import math
from typing import Any

from torch import Tensor

MAX_TENSOR = 40  # values
MAX_LENGTH = 400  # characters
_ENOUGH = 1000  # values: counting further would only take time
_USUAL_DTYPES = ("torch.float32", "torch.int64", "torch.bool")
_SIZED = (list, tuple, set, dict, str, bytes)
_PLAIN = (int, bool, str, bytes, type(None))


def literal(value: Any) -> str:
    """Python for the value. What is too large, or is not data, stands in angle brackets."""
    if count_values(value) < _ENOUGH or isinstance(value, Tensor):
        text = _written(value)
        if len(text) <= MAX_LENGTH:
            return text
    if isinstance(value, Tensor):
        return _outline(value)
    if isinstance(value, list | tuple) and 0 < len(value) <= 4:
        return _bracketed(value, [literal(item) for item in value])
    length = f" of {len(value):,}" if isinstance(value, _SIZED) else ""
    return f"<{type(value).__name__}{length}>"


def outlined(value: Any) -> str:
    """The same, without a tensor's values."""
    return _outline(value) if isinstance(value, Tensor) else literal(value)


def is_small(value: Any) -> bool:
    """Whether ``literal`` leaves nothing out, and fits on a line."""
    if count_values(value) > MAX_TENSOR:
        return False
    text = literal(value)
    return len(text) <= MAX_LENGTH // 2 and "<" not in text.replace("'<", "")


def count_values(value: Any) -> int:
    """Exact up to a thousand."""
    if isinstance(value, Tensor):
        return value.numel()
    if not isinstance(value, list | tuple | set | dict):
        return 1
    if len(value) >= _ENOUGH:
        return len(value)
    total = 0
    for item in value.values() if isinstance(value, dict) else value:
        total += 1 if type(item) in _PLAIN else count_values(item)
        if total >= _ENOUGH:
            break
    return total


def _written(value: Any, rounded: bool = False) -> str:
    if type(value) in _PLAIN:
        return repr(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            return f"float('{value}')"
        return repr(float(f"{value:.4g}" if rounded else f"{value:.10g}"))
    if isinstance(value, Tensor):
        if not 0 < value.numel() <= MAX_TENSOR:
            return _outline(value)
        dtype = "" if str(value.dtype) in _USUAL_DTYPES else f", dtype={value.dtype}"
        return f"torch.tensor({_written(value.tolist(), rounded=True)}{dtype})"
    if isinstance(value, list | tuple):
        return _bracketed(value, [_written(item, rounded) for item in value])
    if isinstance(value, set):
        return f"{{{', '.join(sorted(map(_written, value)))}}}" if value else "set()"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_written(k)}: {_written(v)}' for k, v in value.items())}}}"
    if type(value).__name__ == "Opaque":
        return f"<{value.kind}>"
    if dataclasses.is_dataclass(value) and not inspect.isclass(value):
        fields = (f"{f.name}={_written(getattr(value, f.name))}" for f in dataclasses.fields(value))
        return f"{type(value).__name__}({', '.join(fields)})"
    return f"<{type(value).__name__}>"


def _bracketed(sequence: list[Any] | tuple[Any, ...], items: list[str]) -> str:
    if isinstance(sequence, list):
        return f"[{', '.join(items)}]"
    if hasattr(sequence, "_fields"):
        return f"{type(sequence).__name__}({', '.join(items)})"
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _outline(tensor: Tensor) -> str:
    dtype = str(tensor.dtype).removeprefix("torch.")
    return f"<{'×'.join(map(str, tensor.shape))} {dtype} tensor>"
