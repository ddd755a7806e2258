"""The protections that a result can list."""

from collections.abc import Collection
from enum import StrEnum


class Protection(StrEnum):
    PROCESS = "own process"
    LIMITS = "time and memory limits"
    READS = "answers unreadable"
    WRITES = "no writes outside scratch"
    ENVIRONMENT = "environment unreadable"
    NETWORK = "no network"
    SIGNALS = "no signals"
    PROCESSES = "no new processes"
    USER = "unprivileged user"  # only a fallback, so never counted as missing


def missing(in_force: Collection[str]) -> list[str]:
    return [p.value for p in Protection if p not in in_force and p is not Protection.USER]
