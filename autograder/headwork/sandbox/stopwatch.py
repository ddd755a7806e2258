"""The time that counts against a student: on a core or asleep, but not waiting for a core."""

import sys
from dataclasses import dataclass

import psutil

# macOS and Windows call a process "running" while it sleeps.
TELLS_SLEEP = sys.platform == "linux"
# There, a process is taken to sleep when it has used so little of a core for so long.
IDLE_SHARE, IDLE_SECONDS = 0.02, 0.5
_ASLEEP = (psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED)


@dataclass
class Stopwatch:
    cpu: float = 0.0
    slept: float = 0.0
    _stretch: float = 0.0  # how long we have watched, and the CPU time when we began
    _cpu_before: float = 0.0

    def restart(self, cpu: float) -> None:
        """After an answer. The wait for the next request is not the student's."""
        self.cpu = self._cpu_before = cpu
        self._stretch = 0.0

    def tick(self, waited: float, cpu: float, asleep: bool | None) -> None:
        """``asleep`` is None where the system does not say."""
        if asleep and cpu == self.cpu:
            self.slept += waited
        self.cpu = cpu
        self._stretch += waited
        if asleep is None and self._stretch >= IDLE_SECONDS:
            if (used := cpu - self._cpu_before) < IDLE_SHARE * self._stretch:
                self.slept += self._stretch - used
            self.restart(cpu)


def is_asleep(process: psutil.Process) -> bool | None:
    """A thread that waits for another, which waits for a core, does not make the process asleep."""
    if not TELLS_SLEEP:
        return None
    if process.status() not in _ASLEEP:
        return False
    try:
        return all(psutil.Process(thread.id).status() in _ASLEEP for thread in process.threads())
    except psutil.NoSuchProcess:  # a thread has just ended
        return False
    except psutil.AccessDenied:
        return True
