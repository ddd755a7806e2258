"""Headwork: an autograded Transformers course."""

__version__ = "0.1.0"
