"""The one error that users are meant to see."""


class InputError(ValueError):
    """The data or the settings cannot be analysed as given. The message names the cause and the way out."""
