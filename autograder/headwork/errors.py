"""The one error that a user can cause."""


class UserError(Exception):
    """Reaches the user as one sentence that names the file and the remedy, with no traceback."""
