"""The small course's ``shapes``, with two written questions."""

import base64

from small_course import FILES, small_course

MANIFEST = "assignments/01_shapes/assignment.toml"
RUBRIC = "It has as many rows as each row has cells, so the count is multiplied by itself."
QUESTIONS = f"""
[[questions]]
name = "why_square"
points = 6
prompt = 'Why is it $n^2$?'
rubric = "{RUBRIC}"

[[questions]]
name = "drawing"
points = 4
prompt = "Draw one."
"""
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def asking_course(root, manifest=FILES[MANIFEST] + QUESTIONS, changes=()):
    return small_course(root, {MANIFEST: manifest, **dict(changes)})
