"""Courses on disk: manifests, solution regions and libraries of known mistakes."""

from headwork.course.brought import load_library
from headwork.course.folders import Assignment, Course, find_course
from headwork.course.library import Breach, Library, Mistake
from headwork.course.manifest import Exercise, Limits, Manifest
from headwork.course.regions import Solution

__all__ = [
    "Assignment",
    "Breach",
    "Course",
    "Exercise",
    "Library",
    "Limits",
    "Manifest",
    "Mistake",
    "Solution",
    "find_course",
    "load_library",
]
