"""Running one student's failing test again, for a TA to step through."""
