"""The errors that a user can mend."""


class InputError(ValueError):
    """A mistake in a file, an option or a workspace; its message gives cause and remedy."""


class DamagedError(InputError):
    """A part of a workspace cannot be read."""
