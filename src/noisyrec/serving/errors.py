"""The error that all of noisyrec raises. It stands here because serving imports nothing else."""


class UserError(Exception):
    """A failure that the user can fix. Its message names the place and the fix.

    Example:
        >>> try:
        ...     noisyrec.load_release("absent")
        ... except noisyrec.UserError as error:
        ...     print(error)
        absent holds no release. Name a folder that `noisyrec release` wrote.
    """
