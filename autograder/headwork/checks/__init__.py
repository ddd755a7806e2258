"""The test author's vocabulary.

Probes may use these names, so nothing here imports pytest: a student's process never loads it.
"""

from headwork.checks.check import Check
from headwork.checks.devices import left_on_the_cpu
from headwork.checks.draw import Draw
from headwork.checks.marks import exercise, telltale
from headwork.checks.probing import Probe, attempt, changed_arguments, gradients

__all__ = [
    "Check",
    "Draw",
    "Probe",
    "attempt",
    "changed_arguments",
    "exercise",
    "gradients",
    "left_on_the_cpu",
    "telltale",
]
