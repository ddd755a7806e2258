"""A student's process: its server, its threads, its time, and compiled code in it."""

import contextlib
import os
import sys
import time

import psutil
import pytest
import torch

from headwork.intake.programs import Work, program_of
from headwork.sandbox import stopwatch
from headwork.sandbox.launcher import Launcher, can_fork
from headwork.sandbox.messages import Ending, Prepare, Run
from headwork.sandbox.probes import pack
from headwork.sandbox.process import StudentProcess
from headwork.sandbox.stopwatch import Stopwatch

from support import edited, failing


@contextlib.contextmanager
def started(launcher):
    with contextlib.closing(StudentProcess(launcher, 512, None)) as process:
        assert process.ask(Prepare("attention", (), ()), 60).ending is Ending.RETURNED
        yield process


def run(process, probe, seconds=60):
    return process.ask(Run(pack(probe), ()), seconds).ending


@pytest.mark.skipif(not can_fork(), reason="there is no fork server")
def test_a_killed_fork_server_is_started_again(grade, grader, monkeypatch):
    with contextlib.closing(Launcher()) as launcher:
        with started(launcher) as orphan:
            first, watched = launcher._server, orphan._watched
            first.kill()
            os.waitid(os.P_PID, first.pid, os.WEXITED | os.WNOWAIT)
            assert run(orphan, lambda _: 1) is Ending.RETURNED
        with contextlib.suppress(psutil.NoSuchProcess):
            while watched.status() != psutil.STATUS_ZOMBIE:  # closing still ends it
                time.sleep(0.01)
        monkeypatch.setattr(grader.supply, "launcher", launcher)
        result = grade(edited())
        assert (result.score, result.faulty) == (100, False)
        assert first.returncode == -9
        assert launcher._server.poll() is None
    assert launcher._server.returncode is not None


def test_threads_are_counted_until_the_process_is_gone(launcher):
    def leave_two(_):
        import threading

        for _ in range(2):
            threading.Thread(target=threading.Event().wait).start()

    with started(launcher) as process:
        before = process.threads
        run(process, leave_two)
        assert process.threads == before + 2 > 2
        process._watched.kill()
        while process.threads:  # though nobody has closed it yet
            time.sleep(0.01)
    assert process.threads == 0


@pytest.mark.parametrize("nap", [10**6, 0.1])
def test_sleep_counts_where_the_system_calls_every_process_running(launcher, monkeypatch, nap):
    def sleep(_):
        while True:
            time.sleep(nap)

    monkeypatch.setattr(stopwatch, "TELLS_SLEEP", False)
    monkeypatch.setattr(psutil.Process, "status", lambda _: psutil.STATUS_RUNNING)
    with started(launcher) as process:
        before = process.seconds
        assert run(process, sleep, 0.4) is Ending.OUT_OF_TIME
        assert process.seconds - before > 0.4  # so it was not the wall clock that stopped it


@pytest.mark.parametrize(
    ("asleep", "share", "counted"),
    [
        (True, 0, 10),
        (False, 0, 0),  # Linux says that it waits for a core, however long
        (False, 0.001, 0.01),
        (None, 0, 10),
        (None, 0.001, 10),  # short naps
        (None, 0.05, 0.5),  # twenty processes to a core
        (None, 1, 10),
    ],
)
def test_what_ten_seconds_count_for(asleep, share, counted):
    watch = Stopwatch()
    for tick in range(1, 161):
        watch.tick(1 / 16, share * tick / 16, asleep)
    assert watch.cpu + watch.slept == pytest.approx(counted)


def test_short_waits_for_a_core_do_not_add_up_to_sleep():
    watch = Stopwatch()
    for _ in range(100):
        watch.tick(0.3, 0.0, None)
        watch.restart(0.0)
    assert watch.slept == 0


MASK = "def causal_mask(length: int):\n    return torch.ones(length, length).tril() > 0\n"
LAYER = """class Mask({base}):
    {decorator}
    def forward(self, length: int):
        return torch.ones(length, length).tril() > 0
layer = Mask().eval()
def causal_mask(length):
    return layer(length)
"""
MODULE = LAYER.format(base="torch.nn.Module", decorator="")
COMPILED = {
    "decorator": f"@torch.compile\n{MASK}",
    "options": f"@torch.compile(mode='max-autotune', fullgraph=True)\n{MASK}",
    "alias": f"from torch import compile as fast\n@fast()\n{MASK}",
    "call": f"{MASK}causal_mask = torch.compile(model=causal_mask, dynamic=True)",
    "namespace": f"@torch.compiler.compile\n{MASK}",
    "hint": f"@torch.compiler.disable(recursive=False)\n{MASK}",
    "module": MODULE.replace("Mask().eval()", "torch.compile(Mask())"),
    "method": f"{MODULE}layer.compile()",
    "script": f"@torch.jit.script\n{MASK}",
    "frozen": MODULE.replace("Mask().eval()", "torch.jit.freeze(torch.jit.script(Mask().eval()))"),
    "script module": LAYER.format(
        base="torch.jit.ScriptModule", decorator="@torch.jit.script_method"
    ),
    "trace": MASK.replace("torch.ones(length, length).tril()", "low(torch.ones(length, length))")
    + "low = torch.jit.trace(lambda x: x.tril(), torch.ones(2, 2))",
}


@pytest.mark.filterwarnings("ignore:`torch.jit")
@pytest.mark.parametrize("where", ["confined", "in this process"])
@pytest.mark.parametrize("way", COMPILED)
def test_compiled_code_grades_as_plain_code(grader, way, where):
    real, compilers = torch.compile, {name for name in sys.modules if "_inductor" in name}
    grader = grader if where == "confined" else grader.in_process()
    work = Work(program_of(f"import torch\n{COMPILED[way]}", "attention.py"))
    result = grader.grade(work, "x", only=["causal_mask"])
    assert (result.score, result.notes) == (8, ())
    assert torch.compile is real
    assert torch.jit._state._enabled
    assert {name for name in sys.modules if "_inductor" in name} == compilers


@pytest.mark.parametrize("compiler", ["torch.compile", "torch.jit.script"])
def test_compiling_hides_no_forbidden_call(grade, compiler):
    body = f"""@{compiler}
    def attend(q: torch.Tensor):
        return torch.nn.functional.scaled_dot_product_attention(q, q, q)
    return attend(torch.ones(1, 2, 2))"""
    assert failing(grade(edited(sinusoidal_positions=body))) == {
        "sinusoidal_positions": "forbidden call"
    }
