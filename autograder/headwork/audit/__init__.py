"""Measuring whether an assignment is fit to hand out."""
