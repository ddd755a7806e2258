"""What the kit's tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from headwork.course import find_course
from headwork.sandbox.probes import reference_module

ROOT = Path(__file__).parents[1]
COURSE = find_course(ROOT)


def reference(name):
    """An assignment's solution, as a module."""
    return reference_module(COURSE.assignment(name).solution.source)


def run(*command, cwd=None, env=None, expect=0, **options):
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        encoding="utf-8",
        **options,
    )
    assert expect is None or done.returncode == expect, done.stdout + done.stderr
    return done


def headwork(*arguments, **options):
    return run(sys.executable, "-m", "headwork", *arguments, **options)


def run_lab(name, out, *options):
    """Run a lab on the reference in this process, and return its figures."""
    from headwork.cli import build_app

    arguments = ["lab", name, "--file", COURSE.assignment(name).solution_path, "--out", out]
    build_app()([str(part) for part in (*arguments, *options)], standalone_mode=False)
    return json.loads((out / "figures.json").read_text(encoding="utf-8"))


def pretrained(loader, name, **options):
    """A model from the hub; the test is skipped when the hub is out of reach."""
    try:
        return loader.from_pretrained(name, **options)
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {str(error).splitlines()[0]}")
