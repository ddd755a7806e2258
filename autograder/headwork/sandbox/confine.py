"""What a student's process gives up before it runs any of the student's code."""

import contextlib
import functools
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from headwork.sandbox import memory_files, trials
from headwork.sandbox.messages import Confinement
from headwork.sandbox.protections import Protection

if TYPE_CHECKING:
    from landlockpy import Ruleset

NOBODY = 65534
MAX_FILE = 16 * 2**20
# Libraries reserve far more addresses than they use. The grader watches real use from outside;
# this limit makes a huge allocation fail at once.
ADDRESS_SLACK_MB = 1024
BEFORE_TRUNCATE = 2  # the last version of Landlock that let any readable file be emptied
# Landlock alone does not stop all writes: it leaves a file's mode and times open to change.
_BY_SECCOMP = {Protection.WRITES, Protection.NETWORK, Protection.SIGNALS, Protection.PROCESSES}


def warm_up() -> None:
    """What is the same for every process, done once in the fork server."""
    if sys.platform == "linux":
        import resource  # noqa: F401

        from headwork.sandbox import syscalls

        if version := _landlock_version():  # the library works out its tables on first use
            _rules_for_files(Path(sys.prefix), (), version).close()
        if syscalls.can_filter():
            syscalls.program(True)
            syscalls.program(False)


def confine(rules: Confinement, scratch: Path) -> list[Protection]:
    """Give up all that this system lets us, and return the protections that held when tried."""
    if sys.platform != "linux":
        return []
    from headwork.sandbox import syscalls

    _limit_resources(rules)
    version = 0 if "landlock" in rules.without else _landlock_version()
    if "truncate" in rules.without:
        version = min(version, BEFORE_TRUNCATE)
    calls = "seccomp" not in rules.without and syscalls.can_filter()
    expected: set[Protection] = set()
    if version:
        with _rules_for_files(scratch, rules.readable, version) as files:
            files.restrict()
        expected |= {Protection.READS, Protection.ENVIRONMENT}
    root = "user" not in rules.without and os.geteuid() == 0
    if not (version and calls) and root and _become_nobody(scratch):
        expected |= {Protection.USER, Protection.ENVIRONMENT}
        # A folder that cannot be listed but can be entered still gives up the files in it.
        ways = trials.ways_to(rules.secrets)
        if not any(os.access(way, right) for way in ways for right in (os.R_OK, os.X_OK)):
            expected.add(Protection.READS)
    if calls:
        syscalls.restrict(writing=bool(version))
        if not version:
            memory_files.install(os.getcwd())
        expected |= _BY_SECCOMP
    return trials.upheld(expected, rules.witnesses, str(scratch))


def _limit_resources(rules: Confinement) -> None:
    import resource

    with open("/proc/self/statm", "rb", 0) as sizes:  # psutil takes a millisecond to say this
        reserved = int(sizes.read().split()[0]) * resource.getpagesize()
    addresses = reserved + (rules.memory_mb + ADDRESS_SLACK_MB) * 2**20
    for kind, limit in (
        (resource.RLIMIT_AS, int(addresses)),
        (resource.RLIMIT_CPU, int(rules.cpu_seconds)),
        (resource.RLIMIT_FSIZE, MAX_FILE),
        (resource.RLIMIT_NOFILE, 256),
        (resource.RLIMIT_CORE, 0),
    ):
        with contextlib.suppress(ValueError):  # the limit is lower already
            resource.setrlimit(kind, (limit, limit))
    # If the machine runs short, take us and not the grader.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "wb", 0) as score:
        score.write(b"1000")


def has_landlock() -> bool:
    return _landlock_version() > 0


@functools.cache
def _landlock_version() -> int:
    import landlockpy

    try:
        return landlockpy.abi_version()
    except OSError:  # a container's own filter refuses the call
        return 0


def _rules_for_files(scratch: Path, readable: tuple[str, ...], version: int) -> "Ruleset":
    from landlockpy import AccessFS, Ruleset, Scope, fs_for_abi

    browse = AccessFS.READ_FILE | AccessFS.READ_DIR
    write = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
    arrange = AccessFS.MAKE_REG | AccessFS.MAKE_DIR | AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR
    rules = Ruleset(
        handled_fs=fs_for_abi(version), scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET
    )
    for path in filter(os.path.exists, readable):
        rules.allow_path(path, browse if os.path.isdir(path) else AccessFS.READ_FILE)
    for folder in filter(os.path.isdir, sys.path):  # an import lists the folder first
        rules.allow_path(folder, AccessFS.READ_DIR)
    rules.allow_path(os.devnull, write)
    rules.allow_path(scratch, write | arrange | browse)
    return rules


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
