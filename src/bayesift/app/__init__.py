"""The web app: a thin layer over the public API."""

from bayesift.app.hosting import create_app, serve

__all__ = ["create_app", "serve"]
