"""An audit reruns only what changed, and finds what a fresh one would."""

import pytest

FILES = {
    "solutions/pair/pair.py": '''\
FACTOR = 2


def double(n):
    """Twice n."""
    # BEGIN SOLUTION
    return FACTOR * n
    # END SOLUTION


def odd(n):
    # BEGIN SOLUTION
    return double(n) + 1
    # END SOLUTION


def square(n):
    # BEGIN SOLUTION
    return n * n
    # END SOLUTION
''',
    "assignments/pair/assignment.toml": """\
title = "Pair"
exercises = [
    { name = "double", points = 1 },
    { name = "odd", points = 1, uses = ["double"] },
    { name = "square", points = 1, hints = ["Think."] },
]
""",
    "assignments/pair/numbers.txt": "3 5",
    "assignments/pair/test_public.py": '''\
from headwork.checks import exercise

with open("numbers.txt") as file:
    NUMBERS = [int(word) for word in file.read().split()]


def compare(check, probe):
    check.matches_reference(probe)


@exercise("double")
def test_double(check):
    """Doubles."""
    compare(check, lambda impl: impl.double(7))


@exercise("odd")
def test_odd(check):
    """Odd numbers."""
    compare(check, lambda impl: impl.odd(4))


@exercise("square")
def test_square(check):
    """Squares."""
    compare(check, lambda impl: [impl.square(n) for n in NUMBERS])
''',
    "solutions/pair/alternatives/sums.py": """\
def double(n):
    return n + n


def odd(n):
    return n + n + 1


def square(n):
    return n**2
""",
}


@pytest.fixture
def after(tmp_path, audit, monkeypatch):
    """The audit of an edit, once a clean audit has filled the cache. The edit is undone."""
    monkeypatch.setattr("headwork.audit.run.student_files", lambda *_, **__: {})  # it is slow
    for place, text in FILES.items():
        (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / place).write_text(text)
    first = audit(tmp_path)
    assert (first.problems, first.unchanged) == ([], 0)

    def audited(file, old, new, **options):
        [path] = tmp_path.rglob(file)
        text = path.read_text()
        assert old in text
        path.write_text(text.replace(old, new))
        report = audit(tmp_path, **options)
        path.write_text(text)
        return report

    return audited


def test_only_what_an_edit_bears_on_is_run_again(after):
    for edit in [("pair.py", "Twice n.", "Twice\nn."), ("assignment.toml", "Think", "Hm")]:
        report = after(*edit)
        assert report.unchanged == report.trials
    edit = "pair.py", "n * n", "n**2 if n > 4 else n * n"
    report = after(*edit)
    assert 0 < report.unchanged < report.trials
    assert any("survives: square: n > 4" in problem for problem in report.problems)
    fresh = after(*edit, fresh=True)
    assert (fresh.unchanged, fresh.problems, fresh.outcomes) == (
        0,
        report.problems,
        report.outcomes,
    )
    assert after("pair.json", "{", "[").unchanged == 0


def test_the_cache_hides_no_problem_and_keeps_none_from_a_second_audit(after):
    for file, old, new, words in [
        ("pair.py", "FACTOR = 2", "FACTOR = 3", "sums.py fails double"),
        ("pair.py", "FACTOR * n", "FACTOR * n * (n != 4)", "sums.py fails odd"),
        ("test_public.py", "check.matches_reference", "check.run", "all 0s earns"),
        ("test_public.py", "impl.square(n)", "impl.square(impl.odd(n))", "without odd"),
        ("numbers.txt", "3 5", "1 1", "survives: square"),
        ("assignment.toml", ', uses = ["double"]', "", "without double"),
        *[("sums.py", "n**2", "n**3", "sums.py fails square")] * 2,
    ]:
        assert words in "\n".join(after(file, old, new).problems)
