"""What results that print have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod

from bayesift.present.document import Block
from bayesift.present.markup import for_notebook
from bayesift.present.plain import as_text


class Printable(ABC):
    """A result that shows its summary when printed, at a prompt and in a notebook."""

    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return for_notebook(self._blocks())
