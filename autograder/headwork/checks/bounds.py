"""How far a measured share may stray before chance stops being an explanation.

For ``n`` independent trials of chance ``p``, Chernoff's bound says that a share as far out as ``q``
on either side has probability at most ``exp(-n * KL(q, p))``. It also holds for draws without
replacement (Hoeffding, 1963), such as a fixed count per row. We reject when twice that bound is
below ``FALSE_ALARM``, so an assignment may hold a thousand bounds and still fail a correct
submission less than once in a million.
"""

import math

FALSE_ALARM = 1e-9
PER_ASSIGNMENT = 1e-6


def plausible(hits: int, trials: int, low: float, high: float) -> bool:
    """Whether some chance from ``low`` to ``high`` could have given so many hits."""
    if not 0 <= hits <= trials or trials == 0:
        return False
    share = hits / trials
    nearest = min(max(share, low), high)
    return trials * _divergence(share, nearest) <= math.log(2 / FALSE_ALARM)


def _divergence(q: float, p: float) -> float:
    return sum(
        a * math.log(a / b) if b > 0 else math.inf for a, b in ((q, p), (1 - q, 1 - p)) if a > 0
    )
