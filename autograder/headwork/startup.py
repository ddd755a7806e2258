"""Starting a process quickly."""

import contextlib
import gc
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def importing_torch() -> Iterator[None]:
    """Keep all that these imports make out of the garbage collector's sight.

    It lasts as long as the process. Walking it, during the imports, at each full collection and
    at exit, would take over a quarter of a short command's time.
    """
    if "torch" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
