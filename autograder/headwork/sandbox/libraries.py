"""Where Python's libraries lie, and which of those paths a student's process may read."""

import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

_SYSTEM = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/localtime")
_HARDWARE = ("/proc/cpuinfo", "/sys/devices/system/cpu", "/dev/urandom")


def library_folders() -> list[Path]:
    """The entries of ``sys.path`` that hold Python's own modules or installed packages."""
    standard = Path(os.__file__).parent
    torch = importlib.util.find_spec("torch")
    beside_torch = Path(torch.origin).parents[1] if torch and torch.origin else None
    return [
        path
        for path in map(Path, sys.path)
        if path.is_relative_to(standard)
        or path.name in ("site-packages", "dist-packages", "lib-dynload", "DLLs")
        or path == beside_torch
    ]


def installed_copies() -> list[Path]:
    """Every installed Headwork among the libraries. Each carries the built-in solutions."""
    found = [folder / "headwork" for folder in library_folders()]
    for root in _library_roots():
        found += root.glob("python*/*-packages/headwork")
    return [path for path in found if path.is_dir()]


def readable_paths(secrets: Iterable[Path]) -> list[Path]:
    """Python's and the system's libraries, less the secrets.

    Landlock cannot deny, so a folder that holds a secret is allowed entry by entry.
    """
    hidden = list(secrets)

    def around_secrets(path: Path) -> Iterator[Path]:
        if not path.exists() or path in hidden:
            return
        if any(secret.is_relative_to(path) for secret in hidden):
            for entry in path.iterdir():
                if not entry.is_symlink():
                    yield from around_secrets(entry)
        else:
            yield path

    roots = {path.resolve() for path in (*library_folders(), *_library_roots())}
    roots |= set(map(Path, _HARDWARE))
    return sorted({path for root in roots for path in around_secrets(root)})


def witnesses(secrets: Iterable[Path]) -> list[Path]:
    """One file from each secret that has any. Only trying a file shows that it is out of reach."""

    def files(secret: Path) -> Iterator[Path]:
        yield secret
        for folder, _, names in os.walk(secret):
            yield from (Path(folder, name) for name in sorted(names))

    firsts = (
        next((path for path in files(secret) if path.is_file() and not path.is_symlink()), None)
        for secret in secrets
    )
    return [path for path in firsts if path]


def _library_roots() -> list[Path]:
    return [Path(sys.base_prefix, "lib"), Path(sys.prefix, "lib"), *map(Path, _SYSTEM)]
