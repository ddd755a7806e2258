"""Labs: a student's own code runs a real model, or trains on real data."""

from headwork.labs.lab import Lab, Step

__all__ = ["Lab", "Step"]
