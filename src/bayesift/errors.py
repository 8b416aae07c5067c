"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The data or the settings cannot be analysed as given. The message names the cause and the way out."""


def missing_extra(feature: str, module: str | None, extra: str) -> str:
    """What to say when an optional library is not installed."""
    return f"{feature} needs {module}. Install it with: pip install 'bayesift[{extra}]'"


@contextmanager
def needing(extra: str, feature: str) -> Iterator[None]:
    """Around the imports that only an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(missing_extra(feature, error.name, extra)) from None
