"""From the files that people hand in to programs that can be graded."""
