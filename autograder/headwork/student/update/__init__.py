"""``headwork update``: a new release in the student's folder, with their work kept."""
