"""Choosing the length of each axis. No two are equal, so that a mix-up of axes shows."""

import re
from collections.abc import Iterable, Mapping

DEPTH = r"(num|n)_(layer|block)s?|depth"  # no axis, and each costs time, so it may equal another
_HEADS = r".*heads?|n?h"
_WIDTH = r"(d_|n_)?(model|emb\w*|features|dim)(_dim|_size)?|hidden_size|[cd]"
_BY_NAME = {  # the first that fits; head counts divide the width, and leave each head an even part
    r".*(kv_head|group(?!_size)|layer).*": (2,),
    _HEADS: (4,),
    r".*experts": (4, 6),
    r"(new|next)_.*": (256,),
    r"warm.*": (4,),
    r".*(total|max|block_size|context).*|.*(steps|iters)": (16, 20),
    r"(top_)?k|n|batch.*|b|leading\d": (3, 2),
    r".*(vocab|class).*|v": (11,),
    r".*(seq|len|quer|keys|step|time|pos|tok).*|[lst]": (5, 7),
    r"head_(dim|size)|d_(k|head)": (6,),
}
_SPARE = (10, 14, 6, 12, *range(18, 100, 4))


def sizes_for(names: Iterable[str], known: Mapping[str, int]) -> dict[str, int]:
    sizes = dict(known)
    plain = {name: name.lstrip("_").lower() for name in (*known, *names)}
    width = 24 if any(re.fullmatch(_HEADS, name) for name in plain.values()) else 8
    table = {_WIDTH: (width,), **_BY_NAME}
    wishes = {
        name: next((sizes for each, sizes in table.items() if re.fullmatch(each, word)), ())
        for name, word in plain.items()
    }
    for name in sorted(plain.keys() - known.keys(), key=lambda name: (not wishes[name], name)):
        free = (size for size in (*wishes[name], *_SPARE) if size not in sizes.values())
        if not re.fullmatch(DEPTH, plain[name]):
            sizes[name] = next(free)
    return dict.fromkeys(plain, 2) | sizes


def heads_divide(sizes: Mapping[str, int]) -> bool:
    """Every contract demands it, even where the code would run without."""
    heads = [size for name, size in sizes.items() if re.fullmatch(_HEADS, name)]
    widths = [size for name, size in sizes.items() if re.fullmatch(_WIDTH, name)]
    return all(width % count == 0 for count in heads for width in (*widths, max(heads)))
