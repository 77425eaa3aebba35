"""This package inpaints the damage on a wall, to preview how it might look after repair."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
