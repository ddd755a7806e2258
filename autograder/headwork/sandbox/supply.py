"""Where a runner gets its processes, and what becomes of them afterwards."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from headwork.sandbox.launcher import Launcher
from headwork.sandbox.messages import Confinement
from headwork.sandbox.process import StudentProcess

REUSE_SECONDS = 30  # well short of the kernel's own limit on a process


@dataclass
class Supply:
    """``reuse`` is for an audit alone. Its thousands of versions are the staff's own code, and a
    new process would cost more than most of them take to fail.
    """

    launcher: Launcher
    memory_mb: float
    rules: Confinement | None
    given: Mapping[str, Path] = field(default_factory=dict)  # copied into each scratch folder
    reuse: bool = False
    _spare: StudentProcess | None = None

    def take(self) -> StudentProcess:
        spare, self._spare = self._spare, None
        return spare or StudentProcess(self.launcher, self.memory_mb, self.rules, self.given)

    def give_back(self, process: StudentProcess) -> None:
        if self.reuse and process.alive and process.seconds < REUSE_SECONDS and not self._spare:
            self._spare = process
        else:
            process.close()

    def close(self) -> None:
        if self._spare:
            self.take().close()
