"""The system calls left to a student's process on Linux.

It may compute, use the files that Landlock allows, and start threads. Whatever is not listed fails
with "operation not permitted": sockets, new processes, signals to others, and changes to a file's
owner, mode or times, which Landlock does not cover. A filter cannot see paths, so where there is no
Landlock to tell the scratch folder from the rest, it refuses every write to a file.
"""

import contextlib
import errno
import fcntl
import functools
import os
import sys
import termios

import seccompy
from seccompy import Action, ArgCmp, CmpOp, Filter

_CLONE_THREAD = 0x10000
_ALLOWED = """
    read write readv writev pread64 pwrite64 lseek close close_range dup dup2 dup3 fsync fdatasync
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2
    readlink readlinkat getdents getdents64 getcwd chdir fchdir fadvise64 flock umask
    brk mmap munmap mremap mprotect madvise membarrier get_mempolicy
    futex set_robust_list set_tid_address rseq arch_prctl sched_yield sched_getaffinity getcpu
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall alarm setitimer pause
    clock_gettime clock_getres gettimeofday time times nanosleep clock_nanosleep
    poll ppoll select pselect6 getrandom getrusage getrlimit sysinfo uname
    getpid getppid gettid getuid geteuid getgid getegid exit exit_group
"""
_WRITING = "ftruncate mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2"
_CONTROLS = {
    "fcntl": (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL, fcntl.F_DUPFD_CLOEXEC),
    "ioctl": (termios.TCGETS, termios.TIOCGWINSZ, termios.FIOCLEX, termios.FIONCLEX),
}
_OPENING = {"open": 1, "openat": 2}  # which argument holds the flags
_SOME_PID = 0x7A5B_3C1D  # occurs nowhere else in the program


@functools.cache
def can_filter() -> bool:
    try:
        return seccompy.supported()
    except OSError:
        return False


def restrict(writing: bool = True) -> None:
    placeholder, pid = (n.to_bytes(4, sys.byteorder) for n in (_SOME_PID, os.getpid()))
    _Compiled(program(writing).replace(placeholder, pid)).load()


@functools.cache
def program(writing: bool) -> bytes:
    """Compiling takes longer than a fork, so the fork server does it once for all its children."""
    calls = Filter(default=Action.ERRNO | errno.EPERM)
    for name in (_ALLOWED + _WRITING if writing else _ALLOWED).split():
        with contextlib.suppress(ValueError):  # Arm has only the newer form of some calls
            calls.allow(name)
    for name, position in _OPENING.items():
        for flags, mask in _open_flags(writing):
            with contextlib.suppress(ValueError):
                calls.allow(name, args=[ArgCmp(position, CmpOp.MASKED_EQ, flags, mask=mask)])
    for name, commands in _CONTROLS.items():
        for command in commands:
            calls.allow(name, args={1: command})
    for name in ("kill", "tgkill"):
        calls.allow(name, args={0: _SOME_PID})
    calls.allow("prlimit64", args={0: 0, 2: 0})  # reading our own limits
    calls.allow("clone", args=[ArgCmp(0, CmpOp.MASKED_EQ, _CLONE_THREAD, mask=_CLONE_THREAD)])
    calls.errno("clone3", errno.ENOSYS)  # its flags cannot be filtered; libc falls back to clone
    return calls.program


def _open_flags(writing: bool) -> list[tuple[int, int]]:
    """The flags that a file may be opened with, each under its mask.

    Before its third version, Landlock looks only at the access mode. So O_TRUNC would empty a file
    that is opened to be read, or with the fourth mode, which neither reads nor writes.
    """
    if not writing:
        return [(os.O_RDONLY, os.O_ACCMODE | os.O_TRUNC | os.O_CREAT)]
    reading = os.O_RDONLY, os.O_ACCMODE | os.O_TRUNC
    return [reading, (os.O_WRONLY, os.O_ACCMODE), (os.O_RDWR, os.O_ACCMODE)]


class _Compiled(Filter):
    def __init__(self, program: bytes) -> None:
        super().__init__()
        self._compiled = program

    @property
    def program(self) -> bytes:
        return self._compiled
