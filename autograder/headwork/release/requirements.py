"""What a student installs, and what a platform does."""

import importlib.metadata

from packaging.requirements import Requirement
from packaging.version import Version

CPU_BUILDS = "--extra-index-url https://download.pytorch.org/whl/cpu"
_GRADING = ("cloudpickle", "jaxtyping", "msgspec", "numpy", "psutil", "pytest", "torch")
_CHECKING = ("pytest-timeout", "rich", "typer")
_CONFINING = ("landlockpy", "seccompy")


def student_requirements() -> str:
    """Ranges, so that the torch a student or Colab already has will do."""
    return "".join(f"{_declared(name)}\n" for name in sorted(_GRADING + _CHECKING))


def platform_requirements(*extra: str) -> str:
    """The versions that the bundle was built with, and torch's small CPU build."""
    lines = [CPU_BUILDS]
    for name in sorted((*_GRADING, *_CONFINING, *extra)):
        try:
            lines.append(f"{name}=={Version(importlib.metadata.version(name)).public}")
        except importlib.metadata.PackageNotFoundError:  # Linux's own, and we are elsewhere
            lines.append(_declared(name))
    return "".join(f"{line}\n" for line in lines)


def _declared(name: str) -> str:
    declared = map(Requirement, importlib.metadata.requires("headwork") or ())
    return next(f"{name}{each.specifier}" for each in declared if each.name == name)
