"""This package serves the review page to this computer alone. The page's own files are in ``page``."""

from fieldkit.server.listener import ReviewServer

__all__ = ["ReviewServer"]
