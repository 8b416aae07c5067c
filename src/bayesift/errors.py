"""The one error, and the one warning, that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager

from bayesift.messages import Column, Message, say


class InputError(ValueError):
    """The data or the settings cannot be analysed as given. The message names the cause and the way out.

    It takes the arguments of `say`, or a finished `Message`. Its `str` is the wording for Python.
    """

    def __init__(self, template: str | Message, /, *, about: str | Column | None = None, **facts: object) -> None:
        if isinstance(template, str):
            self.message = say(template, about=about, **facts)
        else:
            self.message = template if about is None else say("{message}", about=about, message=template)
        super().__init__(str(self.message))

    def __reduce__(self) -> tuple[type, tuple[Message]]:
        return type(self), (self.message,)


class InputWarning(UserWarning):
    """An answer was given, but the input makes it doubtful. Its `str` is the wording of its `message` for Python."""

    def __init__(self, message: Message) -> None:
        super().__init__(message)
        self.message = message


def missing_extra(feature: str, module: str | None, extra: str) -> str:
    """What to say when an optional library is not installed."""
    return f"{feature} needs {module}. Install it with: pip install 'bayesift[{extra}]'"


@contextmanager
def needing(extra: str, feature: str) -> Iterator[None]:
    """Around the imports that only an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError("{reason}", reason=missing_extra(feature, error.name, extra)) from None
