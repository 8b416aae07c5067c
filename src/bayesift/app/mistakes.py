"""A mistake that belongs beside one control, and the reading of typed numbers."""

from __future__ import annotations

import re

import pandas as pd

from bayesift.data.values import columns
from bayesift.errors import InputError
from bayesift.messages import quote

_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


class Mistake(InputError):
    """`text` is in the page's words."""

    def __init__(self, control: str, text: str) -> None:
        super().__init__("{text}", text=text)
        self.control = control


def number(text: str, control: str, what: str, thousands: bool = False) -> float:
    """A typed number, read as a file's cell would be: 1.5 and 1,5 are alike. 1,825 is unclear unless `thousands`."""
    text = text.strip().replace("−", "-")
    if _THOUSANDS.fullmatch(text):
        if thousands:
            return int(text.replace(",", ""))
        raise Mistake(
            control, f"For {what}, write {text.replace(',', '')} or {text.replace(',', '.')}: {text} could be either."
        )
    try:
        plainly = text.isascii() and text.replace(".", "", 1).isdigit() and len(text) < 100
        value = float(text) if plainly else float(columns.numbers(pd.Series([text]))[0])
    except InputError:
        value = float("nan")
    if pd.isna(value):
        instead = f", not {quote(text)}. Write it like 1250 or 12.5" if text else ""
        raise Mistake(control, f"Type a number for {what}{instead}.")
    return int(value) if value.is_integer() and abs(value) < 1e15 else value
