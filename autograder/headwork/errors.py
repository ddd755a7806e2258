"""The one error that a user can cause."""


class UserError(Exception):
    """Reaches the user as one sentence that names the file and the remedy, with no traceback."""


def require_format(file: object, found: int, newest: int) -> None:
    """Refuse stored data that a later Headwork wrote."""
    if found > newest:
        raise UserError(f"{file} has format {found}; upgrade Headwork to read it.")
