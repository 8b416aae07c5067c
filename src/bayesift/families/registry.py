"""The families by name. Each name in `choices.FAMILY_LISTINGS` has a module of that name here, with a `FAMILY`."""

from __future__ import annotations

import importlib
from typing import Any

from bayesift.choices import FAMILY_LISTINGS
from bayesift.families.family import Family, GlmBase

FAMILIES: dict[str, Family[Any]] = {
    name: importlib.import_module(f"bayesift.families.{name.replace('-', '_')}").FAMILY for name in FAMILY_LISTINGS
}
GLM_FAMILIES: dict[str, GlmBase] = {name: family for name, family in FAMILIES.items() if isinstance(family, GlmBase)}
"""Those that `glm` takes."""
