"""Small edits of a student's code, the most natural first. Nothing here runs any of them."""
