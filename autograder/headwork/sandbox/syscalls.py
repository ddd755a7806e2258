"""The system calls left to a student's process on Linux.

It may compute, use the files that Landlock allows, and start threads. Whatever is not listed fails
with "operation not permitted": sockets, new processes, signals to others, and changes to a file's
owner, mode or times, which Landlock does not cover.
"""

import contextlib
import errno
import fcntl
import functools
import os
import termios

import seccompy
from seccompy import Action, ArgCmp, CmpOp, Filter

_CLONE_THREAD = 0x10000
_ALLOWED = """
    read write readv writev pread64 pwrite64 lseek close close_range dup dup2 dup3 fsync fdatasync
    open openat stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2
    readlink readlinkat getdents getdents64 getcwd chdir fchdir ftruncate fadvise64 flock umask
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
    brk mmap munmap mremap mprotect madvise membarrier get_mempolicy
    futex set_robust_list set_tid_address rseq arch_prctl sched_yield sched_getaffinity getcpu
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall alarm setitimer pause
    clock_gettime clock_getres gettimeofday time times nanosleep clock_nanosleep
    poll ppoll select pselect6 getrandom getrusage getrlimit sysinfo uname
    getpid getppid gettid getuid geteuid getgid getegid exit exit_group
"""
_CONTROLS = {
    "fcntl": (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL, fcntl.F_DUPFD_CLOEXEC),
    "ioctl": (termios.TCGETS, termios.TIOCGWINSZ, termios.FIOCLEX, termios.FIONCLEX),
}


@functools.cache
def can_filter() -> bool:
    try:
        return seccompy.supported()
    except OSError:
        return False


def restrict() -> None:
    calls = Filter(default=Action.ERRNO | errno.EPERM)
    for name in _ALLOWED.split():
        with contextlib.suppress(ValueError):  # Arm has only the newer form of some calls
            calls.allow(name)
    for name, commands in _CONTROLS.items():
        for command in commands:
            calls.allow(name, args={1: command})
    for name in ("kill", "tgkill"):
        calls.allow(name, args={0: os.getpid()})
    calls.allow("prlimit64", args={0: 0, 2: 0})  # reading our own limits
    calls.allow("clone", args=[ArgCmp(0, CmpOp.MASKED_EQ, _CLONE_THREAD, mask=_CLONE_THREAD)])
    calls.errno("clone3", errno.ENOSYS)  # its flags cannot be filtered; libc falls back to clone
    calls.load()
