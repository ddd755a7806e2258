"""What a student's process gives up before it runs any of the student's code."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from headwork.sandbox.messages import Confinement
from headwork.sandbox.protections import Protection

NOBODY = 65534
MAX_FILE = 16 * 2**20
# Libraries reserve far more addresses than they use. The grader watches real use from outside;
# this limit makes a huge allocation fail at once.
ADDRESS_SLACK_MB = 1024


def confine(rules: Confinement, scratch: Path) -> list[Protection]:
    """Give up all that this system lets us, and return the protections now in force."""
    if sys.platform != "linux":
        return []
    from headwork.sandbox import syscalls

    _limit_resources(rules)
    files = "landlock" not in rules.without and has_landlock()
    calls = "seccomp" not in rules.without and syscalls.can_filter()
    protections: list[Protection] = []
    if files:
        _restrict_files(scratch, rules.readable)
        protections += [Protection.READS, Protection.WRITES]
    root = "user" not in rules.without and os.geteuid() == 0
    if not (files and calls) and root and _become_nobody(scratch):
        protections += [Protection.USER, Protection.SIGNALS, Protection.ENVIRONMENT]
        if not any(os.access(path, os.R_OK) for path in _ways_to(rules.secrets)):
            protections.append(Protection.READS)
    if files:
        protections.append(Protection.ENVIRONMENT)
    if calls:
        syscalls.restrict()
        protections += [Protection.NETWORK, Protection.SIGNALS, Protection.PROCESSES]
    return protections


def _limit_resources(rules: Confinement) -> None:
    import resource

    addresses = psutil.Process().memory_info().vms + (rules.memory_mb + ADDRESS_SLACK_MB) * 2**20
    for kind, limit in (
        (resource.RLIMIT_AS, int(addresses)),
        (resource.RLIMIT_CPU, int(rules.cpu_seconds)),
        (resource.RLIMIT_FSIZE, MAX_FILE),
        (resource.RLIMIT_NOFILE, 256),
        (resource.RLIMIT_CORE, 0),
    ):
        with contextlib.suppress(ValueError):  # the limit is lower already
            resource.setrlimit(kind, (limit, limit))
    with contextlib.suppress(OSError):  # if the machine runs short, take us and not the grader
        Path("/proc/self/oom_score_adj").write_text("1000")


def has_landlock() -> bool:
    import landlockpy

    try:
        return landlockpy.supported()
    except OSError:  # a container's own filter refuses the call
        return False


def _restrict_files(scratch: Path, readable: tuple[str, ...]) -> None:
    from landlockpy import AccessFS, Ruleset, Scope

    browse = AccessFS.READ_FILE | AccessFS.READ_DIR
    write = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
    arrange = AccessFS.MAKE_REG | AccessFS.MAKE_DIR | AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR
    with Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as rules:
        for path in filter(os.path.exists, readable):
            rules.allow_path(path, browse if os.path.isdir(path) else AccessFS.READ_FILE)
        for folder in filter(os.path.isdir, sys.path):  # an import lists the folder first
            rules.allow_path(folder, AccessFS.READ_DIR)
        rules.allow_path(os.devnull, write)
        rules.allow_path(scratch, write | arrange | browse)
        rules.restrict()


def _become_nobody(scratch: Path) -> bool:
    """Stop being root, yet keep the libraries of a Python that lives in root's closed home."""
    try:
        os.chown(scratch, NOBODY, NOBODY)
        os.setgroups([])
        os.setgid(NOBODY)
    except OSError:  # a container in which root is the only user
        return False
    folders = sorted(filter(os.path.isdir, sys.path), key=len, reverse=True)
    doors = {folder: f"/proc/self/fd/{os.open(folder, os.O_PATH)}" for folder in folders}
    os.setuid(NOBODY)
    doors = {folder: door for folder, door in doors.items() if not os.access(folder, os.X_OK)}

    def through_door(path: str) -> str:
        folder = next((f for f in doors if path == f or path.startswith(f"{f}/")), None)
        return doors[folder] + path[len(folder) :] if folder else path

    sys.path[:] = map(through_door, sys.path)
    for module in list(sys.modules.values()):
        if isinstance(paths := getattr(module, "__dict__", {}).get("__path__"), list):
            paths[:] = map(through_door, paths)
    return True


def _ways_to(secrets: tuple[str, ...]) -> Iterator[str]:
    """Each secret's own path, and its path through a library folder that we hold open."""
    yield from secrets
    for door in filter(os.path.islink, sys.path):
        yield from (os.path.join(door, os.path.relpath(s, os.readlink(door))) for s in secrets)
