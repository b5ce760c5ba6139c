"""The two ways in which Keelwatch fails on purpose. Each message is one line that names the cause."""


class InputError(ValueError):
    """The user gave something that cannot be used. Commands exit with 2."""


class RunError(RuntimeError):
    """The input was sound but the work could not be done. Commands exit with 1."""
