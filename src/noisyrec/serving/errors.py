"""The error that all of noisyrec raises. It stands here because serving imports nothing else."""


class UserError(Exception):
    """A failure that the user can fix. Its message names the place and the fix."""
