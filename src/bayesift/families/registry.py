"""The families by name, as `choices.FAMILY_LISTINGS` lists them."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Any

from bayesift.choices import FAMILY_LISTINGS
from bayesift.families.family import Family, GlmBase

FAMILIES: dict[str, Family[Any]] = {
    name: resolve_name(f"bayesift.families.{listing.source}")() for name, listing in FAMILY_LISTINGS.items()
}
GLM_FAMILIES = {name: family for name, family in FAMILIES.items() if isinstance(family, GlmBase)}
"""Those that `glm` takes."""
