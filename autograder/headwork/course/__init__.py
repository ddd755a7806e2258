"""Courses on disk: manifests, solution regions and known mistakes."""

from headwork.course.brought import load_mistakes
from headwork.course.folders import Assignment, Course, find_course
from headwork.course.library import Library, load_library
from headwork.course.manifest import Exercise, Limits, Manifest
from headwork.course.mistakes import Breach, KnownMistakes, Mistake
from headwork.course.questions import Question
from headwork.course.regions import Solution

__all__ = [
    "Assignment",
    "Breach",
    "Course",
    "Exercise",
    "KnownMistakes",
    "Library",
    "Limits",
    "Manifest",
    "Mistake",
    "Question",
    "Solution",
    "find_course",
    "load_library",
    "load_mistakes",
]
