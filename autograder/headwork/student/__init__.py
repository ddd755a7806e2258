"""A student's own tools. None needs fork, Landlock or a solution."""
