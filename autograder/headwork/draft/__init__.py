"""Drafting an assignment from an ordinary Python file: its stubs, its manifest and its tests."""
