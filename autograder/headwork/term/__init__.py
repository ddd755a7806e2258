"""A term's totals, from the assignments' output folders."""
