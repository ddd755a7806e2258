"""The one error that a user can cause."""

import errno


class UserError(Exception):
    """Reaches the user as one sentence that names the file and the remedy, with no traceback."""


def full_disk(error: OSError, file: object = None) -> UserError | None:
    """The sentence for an error that comes of a full disk or a spent quota."""
    if error.errno not in (errno.ENOSPC, errno.EDQUOT):
        return None
    target = file or error.filename or "a file"
    return UserError(f"The disk is too full to write {target}; make room and run this again.")


def require_format(file: object, found: int, newest: int) -> None:
    """Refuse stored data that a later Headwork wrote."""
    if found > newest:
        raise UserError(f"{file} has format {found}; upgrade Headwork to read it.")
