"""Making up plain data: numbers, strings and containers, from an example or from a type."""

import collections.abc
import random
import re
import typing
from collections.abc import Iterator
from typing import Any

from torch import nn

from headwork.draft.signatures import MISSING, Parameter

WORDS = ["the", "cat", "sat", "on", "mat", "a", "hat"]
_FLOATS = {  # by name: a first value and a second, both large enough that a wrong use shows
    r"(.*_)?eps(ilon)?": (0.1, 0.5),
    r"(.*_)?min_.*|.*_min": (0.02, 0.05),
    r"(.*_)?(lr|learning_rate)(_.*)?": (0.1, 0.3),
    r"(.*_)?(theta|base)": (100.0, 30.0),
    r"beta_?2|b2": (0.7, 0.9),
    r"temp(erature)?|tau": (0.6, 1.7),
    r"(top_)?p": (0.7, 0.4),
    r"max_norm|.*clip.*": (1.5, 40.0),
}
_OTHER_FLOATS = (0.6, 0.35, 0.8, 0.45, 0.25, 0.55, 0.15)
_TYPES: dict[str, list[Any]] = {  # of a parameter that has neither an annotation nor an example
    r"(.*_)?(text|s|string|sentence|word|line|prefix|suffix)": [str],
    r"(.*_)?(texts|words|sentences|docs|corpus|lines)": [list[str], str],
    r"tokens": [list[str], list[int]],
    r"(.*_)?(ids|seq|sequence|xs|items|values|numbers)": [list[int]],
    r"sequences|seqs|batch": [list[list[int]]],
    r"pair": [tuple[int, int], tuple[str, str]],
    r"vocab|stoi|itos": [dict[str, int], dict[int, str], list[str]],
    r"betas": [tuple[float, float]],
    r"(.*_)?(params|parameters)": [list[nn.Parameter]],
    "|".join([*_FLOATS, r"alpha|beta\d?|b1|momentum|wd|.*(decay|rate|smoothing|drop.*)"]): [float],
    r"[knt]|it|epoch|top_k|(n|num|max|d)_.*|warmup.*|.*(steps?|iters|size|dim|heads)": [int],
    r".*(_id|_idx|_index|len|length)|axis": [int],
    r"(is|use)_.*|causal|training|normali[sz]e": [bool],
}
ANYTHING = [list[int], int, str, list[str], float, list[list[int]]]


def is_data(value: Any) -> bool:
    if isinstance(value, dict):
        return is_data(list(value.items()))
    if isinstance(value, list | tuple | set):
        return all(map(is_data, value))
    return value is None or type(value) in (bool, int, float, str, bytes)


def written(value: Any) -> str:
    """Python for plain data, with the quotes that the rest of the test has."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{written(k)}: {written(v)}' for k, v in value.items())}}}"
    if isinstance(value, list | tuple | set):
        items = ", ".join(
            sorted(map(written, value)) if type(value) is set else map(written, value)
        )
        if isinstance(value, tuple):
            return f"({items}{',' * (len(value) == 1)})"
        return f"[{items}]" if isinstance(value, list) else f"{{{items}}}" if items else "set()"
    text = repr(value)
    if isinstance(value, float) and text.lstrip("-").isalpha():
        return f'float("{text}")'
    return text.replace("'", '"') if text.count("'") == 2 and '"' not in text else text


def types_of(parameter: Parameter) -> list[Any]:
    """What the file, or else the name, says that it may be. The likeliest comes first."""
    if parameter.annotation not in (MISSING, Any):
        return [parameter.annotation]
    if parameter.default is not MISSING and parameter.default is not None:
        return [type(parameter.default)]
    if type(parameter.example) in (int, float, bool):
        return [type(parameter.example)]
    named = [kinds for name, kinds in _TYPES.items() if re.fullmatch(name, parameter.name)]
    return named[0] if named else []


def floats_for(name: str, place: int, default: Any = None) -> tuple[float, ...]:
    """Parameters at different places get different numbers, so that a mix-up shows."""
    others = tuple(_OTHER_FLOATS[(place + n) % len(_OTHER_FLOATS)] for n in range(2))
    named = named_floats(name) or others
    return others if type(default) is float and 0 < default < 1 < named[0] else named


def named_floats(name: str) -> tuple[float, ...]:
    return next((values for each, values in _FLOATS.items() if re.fullmatch(each, name)), ())


def made_up(kind: Any, name: str, rng: random.Random) -> Iterator[Any]:
    """Values of a type. The same few parts recur in all, so one argument occurs in another."""
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin is typing.Literal:
        yield from parts
    elif origin is bool:
        yield from (True, False)
    elif origin is tuple and name == "betas":
        yield 0.6, 0.8
    elif origin in (dict, collections.abc.Mapping) and parts in ((str, int), (int, str), ()):
        for keys in (["<unk>", *WORDS[:-1]], WORDS, sorted(set(" ".join(WORDS)))):
            table = dict(enumerate(keys))
            yield table if parts == (int, str) else {word: n for n, word in table.items()}
    elif origin in (list, tuple, collections.abc.Sequence) and not parts:
        for items in (_part(list[int], rng, top=True), _part(list[str], rng, top=True)):
            yield tuple(items[:2]) if origin is tuple else items
    else:
        if origin is list and parts == (str,) and not re.search("token|word|vocab", name):
            yield [_part(str, rng, top=True) for _ in range(3)]
        if (value := _part(kind, rng, top=True)) is not None:
            yield value


def _part(kind: Any, rng: random.Random, top: bool = False) -> Any:
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in (str, bytes):
        text = " ".join(rng.choices(WORDS, k=7 if top else 1))
        return text if origin is str else text.encode()
    if origin in (int, float, bool):
        number = rng.randint(1, 40) / 10 if origin is float else rng.randint(1, 3)
        return number == 1 if origin is bool else number
    if origin is tuple and parts and ... not in parts:
        return tuple(_part(part, rng) for part in parts)
    if origin in (dict, collections.abc.Mapping, collections.Counter) and parts:
        return {_part(parts[0], rng): _part((*parts, int)[1], rng) for _ in range(4)}
    if isinstance(origin, type) and issubclass(origin, collections.abc.Iterable) and parts:
        count = 8 if top and not typing.get_args(parts[0]) else rng.randint(2, 4)
        items = [_part(parts[0], rng) for _ in range(count)]
        return origin(items) if origin in (tuple, set) else items
    return None


def shuffling(value: Any) -> str:
    """Code that draws another order of its items, its words or a table's values."""
    if isinstance(value, dict):
        return f"dict(zip({written([*value])}, {shuffling([*value.values()])}, strict=True))"
    if isinstance(value, str):
        gap = " " * (" " in value)
        return f'"{gap}".join(draw.shuffled({written(value.split(gap) if gap else value)}))'
    code = f"draw.shuffled({written(value)})"
    return code if isinstance(value, list) else f"{type(value).__name__}({code})"


def resampled(value: Any, rng: random.Random, length: int) -> Any:
    """Another value from the same parts. A sequence gets this length; a table stays as it is."""
    if isinstance(value, str):
        words = value.split(" ")
        whole = len(words) > 1 and all(words)
        return (" " * whole).join(rng.choices(words if whole else value or " ", k=length))
    if isinstance(value, bytes):
        return bytes(rng.choices(value or b" ", k=length))
    if isinstance(value, tuple):
        return tuple(resampled(list(value), rng, length))
    if not isinstance(value, list) or not value:
        return value
    texts = all(isinstance(item, str) and " " in item for item in value)
    if texts or all(isinstance(item, list) for item in value):
        pool = " ".join(value) if texts else [part for item in value for part in item]
        ragged = len(set(map(len, value))) > 1 or texts
        sizes = [rng.randint(1, 5) if ragged else len(value[0]) for _ in range(3)]
        return [resampled(pool, rng, size) for size in sizes]
    return rng.choices(value, k=length)
