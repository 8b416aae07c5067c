"""Running on a Dask cluster."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from bayesift.errors import InputError, needing

_PATIENCE = 10
"""Seconds."""


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Run the work inside on the Dask cluster at `address`, if there is one."""
    if address is None:
        yield
        return
    with needing("dask", "--scheduler"):
        from distributed import Client
    from joblib import parallel_config

    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(
            "No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` printed.",
            address=repr(address),
            error=error,
        ) from None
    with client, parallel_config(backend="dask"):
        yield
