"""The ``check`` fixture: it sends probes out, and judges what comes back."""

import dis
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from headwork.checks.bounds import plausible
from headwork.checks.compare import RESULT, Tolerance, describe, first_difference, leaves, shape_of
from headwork.checks.probing import Probe, under_names

_DEFAULT = Tolerance()


class Mismatch(AssertionError):
    """A failed comparison, with both sides, so that the feedback can say more about it."""

    def __init__(
        self, text: str, actual: Any, expected: Any, tolerance: Tolerance, names: Sequence[str] = ()
    ) -> None:
        super().__init__(text)
        self.actual, self.expected, self.tolerance, self.names = actual, expected, tolerance, names


class Check:
    """Lives in the trusted process, for one run of one test.

    ``student`` runs a probe on the submission. ``both`` runs one on the submission and on the
    reference; it is also told how many came before, since the reference's outputs are kept.
    """

    def __init__(
        self, student: Callable[[Probe], Any], both: Callable[[Probe, int], tuple[Any, Any]]
    ) -> None:
        self._student = student
        self._both = both
        self._compared = 0
        self._probe: Probe | None = None
        self.renamed: Mapping[str, str] = {}  # what the test's names are in the implementation
        self.output: Any = None  # the student's latest
        self.bounds = 0  # statistical bounds applied so far
        self.tolerance: Tolerance | None = None  # set until a matches_reference is met
        self.modified = False  # whether an argument was found to be modified

    def run(self, probe: Probe) -> Any:
        """What the probe returns for the student's code. Tuples and sets come back as lists."""
        self._probe = probe
        self.output = self._student(under_names(probe, self.renamed))
        return self.output

    def both(self, probe: Probe) -> tuple[Any, Any]:
        """The student's output and the reference's.

        The reference runs once per class, so this probe must not depend on a student's output.
        """
        self._probe = probe
        self._compared += 1
        self.output, expected = self._both(under_names(probe, self.renamed), self._compared)
        return self.output, expected

    def matches_reference(
        self,
        probe: Probe,
        names: Sequence[str] = (),
        *,
        rtol: float = _DEFAULT.relative,
        atol: float = _DEFAULT.absolute,
    ) -> Any:
        """Demand the reference's output, and return the student's. ``names`` label a tuple."""
        tolerance = self.tolerance = Tolerance(rtol, atol)
        actual, expected = self.both(probe)
        if difference := first_difference(actual, expected, tolerance, names=names):
            raise Mismatch(difference, actual, expected, tolerance, names)
        self.tolerance = None
        return actual

    def equal(
        self,
        actual: Any,
        expected: Any,
        name: str = RESULT,
        *,
        rtol: float = _DEFAULT.relative,
        atol: float = _DEFAULT.absolute,
    ) -> None:
        """Demand a value that the test worked out itself."""
        tolerance = Tolerance(rtol, atol)
        if difference := first_difference(actual, expected, tolerance, name):
            raise Mismatch(difference, actual, expected, tolerance)

    def that(self, condition: object, evidence: str) -> None:
        """Demand anything else. ``evidence`` says what was seen."""
        if not condition:
            raise AssertionError(evidence)

    def unchanged(self, probe: Probe) -> None:
        """Demand that a probe which returns ``changed_arguments(...)`` names none."""
        changed = self.run(probe)
        self.modified = changed != []
        self.that(changed == [], f"the call modified {', '.join(dict.fromkeys(changed))}")

    def on_device(self, probe: Probe) -> None:
        """Demand that a probe which returns ``left_on_the_cpu(...)`` names no call."""
        calls = self.run(probe)
        self.that(
            calls == [],
            f"with the inputs on a GPU, what you make with {' and '.join(calls)} stays on the CPU",
        )

    def share(
        self, hits: int, trials: int, expected: float | tuple[float, float], what: str
    ) -> None:
        """Demand that chance explains ``hits`` in ``trials`` independent trials.

        ``expected`` is a range where the contract leaves freedom. ``what`` completes the sentence
        "2.0% of ...", as in "selected tokens were replaced at random".
        """
        low, high = expected if isinstance(expected, tuple) else (expected, expected)
        hits, trials = int(hits), int(trials)
        self.bounds += 1
        wanted = " to ".join(dict.fromkeys(f"{100 * end:.3g}%" for end in (low, high)))
        self.that(
            plausible(hits, trials, low, high),
            f"{hits / max(trials, 1):.1%} of {what} ({hits:,} of {trials:,}); expected {wanted}",
        )

    def inputs(self) -> str:
        """The latest probe's inputs: the tensors and plain data that it closes over."""
        if not inspect.isfunction(self._probe):
            return ""
        shown, values = [], inspect.getclosurevars(self._probe).nonlocals
        mentioned = (
            step.argval for step in dis.get_instructions(self._probe) if "DEREF" in step.opname
        )
        for name in dict.fromkeys([*mentioned, *values]):
            value = values.get(name)
            parts = list(itertools.islice(leaves(value), 100))
            if isinstance(value, dict) and any(map(torch.is_tensor, parts)):
                continue  # weights
            if parts and all(map(torch.is_tensor, parts)):
                shown.append(f"{name} {' and '.join(map(shape_of, parts[:4]))}")
            elif value is not None and "seed" not in name and not any(map(_is_opaque, parts)):
                shown.append(f"{name}={describe(value)}")
        return ", ".join(shown)


def _is_opaque(value: object) -> bool:
    return not isinstance(value, int | float | str | Tensor | None)
