"""Grading a whole class on one machine."""
