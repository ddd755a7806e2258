"""A course of two small assignments that share names, modules and a library."""

from headwork.course import find_course

from support import lay_out

SHAPES = '''\
"""Shapes.

Every length is a whole number.
"""

from pathlib import Path

import helpers
from library.units import DOZEN

OFFSET = 1


def margin() -> int:
    return int(Path("data/margin.txt").read_text()) + OFFSET


def side(n: int) -> int:
    """``n`` dozen, with the margin.

    >>> side(1)
    17
    """
    # BEGIN SOLUTION
    return DOZEN * n + margin()
    # END SOLUTION


def area(n: int) -> int:
    """Of the square whose side is ``side(n)``.

    >>> area(0)
    25
    """
    # BEGIN SOLUTION
    return helpers.square(side(n))
    # END SOLUTION


def corner_count(n: int) -> int:
    """Of ``n`` squares.

    >>> corner_count(2)
    8
    """
    # BEGIN SOLUTION
    return 4 * n
    # END SOLUTION
'''
WORDS = '''\
"""Words."""

import helpers

OFFSET = 2


def tail(word: str) -> str:
    """In capitals, from its letter number ``OFFSET``.

    >>> tail("abcd")
    'CD'
    """
    # BEGIN SOLUTION
    return helpers.capitals(word[OFFSET:])
    # END SOLUTION
'''
HANDOUT = """\
# Shapes

You write `side`, `area` and `corner_count`.

## The idea

A square has four sides. See [the notes](notes.pdf). Do `corner_count` last.

## Exercises

### `side`

The length of an edge.

### `area`

What lies inside. It is harder than `corner_count`.

### `corner_count`

Where edges meet.

## Check

```
python -m headwork hint corner_count
```
"""
TEST = '''
@exercise("{0}")
def test_values(check, draw):
    """{0} is right."""
    check.matches_reference(lambda impl: [impl.{0}(each) for each in {1!r}])
'''
MISTAKES = "from headwork.course import Mistake\nMISTAKES = [Mistake({!r}, {!r}, {!r}, edits={!r})]"
PROBES = """\
from headwork.checks import telltale

@telltale("{0}")
def plain(draw):
    return lambda impl: impl.{0}({1!r})
"""
PDF = b"%PDF-1.4\n\xe2\xe3\xcf\xd3\n%%EOF\n"


def graded_tests(**inputs):
    """All with one name."""
    tests = (TEST.format(*each) for each in inputs.items())
    return "from headwork.checks import exercise\n" + "".join(tests)


def manifest(*exercises, title="Homework"):
    """Each exercise is its name, and then the other lines of its table."""
    tables = (f'[[exercises]]\nname = "{name}"\n' + "\n".join(rest) for name, *rest in exercises)
    return "\n".join([f'title = "{title}"', *tables])


FILES = {
    "library/__init__.py": "",
    "library/units.py": "DOZEN = 12\n",
    "library/unused.py": "",
    "assignments/01_shapes/assignment.toml": manifest(
        ("side", "points = 10"),
        ("area", "points = 20", 'uses = ["side"]', 'hints = ["Start from `side`."]'),
        ("corner_count", "points = 5"),
        title="Shapes",
    ),
    "assignments/01_shapes/README.md": HANDOUT,
    "assignments/01_shapes/notes.pdf": PDF,
    "assignments/01_shapes/data/margin.txt": "4\n",
    "assignments/01_shapes/helpers.py": "def square(n):\n    return n**2\n",
    "assignments/01_shapes/probes.py": PROBES.format("area", 3),
    "assignments/01_shapes/test_public.py": graded_tests(side=[1], area=[1], corner_count=[1]),
    "solutions/01_shapes/shapes.py": SHAPES,
    "solutions/01_shapes/test_hidden.py": graded_tests(side=[70], area=[70], corner_count=[70]),
    "solutions/01_shapes/mistakes.py": MISTAKES.format(
        "area", "a line", "That is a length.", {"helpers.square(side(n))": "side(n)"}
    ),
    "assignments/02_words/assignment.toml": manifest(
        ("tail", "points = 7", 'hints = ["Count to `OFFSET`."]', 'forbidden = ["re"]'),
        title="Words",
    ),
    "assignments/02_words/README.md": "# Words\n\n### `tail`\n\nSkip `OFFSET` letters.\n",
    "assignments/02_words/helpers.py": "def capitals(word):\n    return word.upper()\n",
    "assignments/02_words/probes.py": PROBES.format("tail", "vwxyz"),
    "assignments/02_words/test_public.py": graded_tests(tail=["abcde"]),
    "solutions/02_words/words.py": WORDS,
    "solutions/02_words/test_hidden.py": graded_tests(tail=["a hidden word"]),
    "solutions/02_words/mistakes.py": MISTAKES.format(
        "tail", "the head", "That is the start.", {"[OFFSET:]": "[:OFFSET]"}
    ),
    "assignments/03_homework/assignment.toml": manifest(
        ("area", 'from = "shapes"', "points = 30"), ("tail", 'from = "words"')
    ),
}


def small_course(root, changes=()):
    return find_course(lay_out(root, FILES | dict(changes)))
