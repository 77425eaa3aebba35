"""This module prepares Pillow for the headers of large pictures."""

import struct

from PIL import Image

MAX_PIXELS = 250_000_000  # of a photo
# Pillow raises these for a header that it cannot parse, or that gives over twice its limit of pixels.
HEADER_ERRORS = (
    SyntaxError, ValueError, TypeError, IndexError, OverflowError, OSError, struct.error,
    Image.DecompressionBombError,
)  # fmt: skip

# Left as it is, Pillow warns of a picture of 100 megapixels, and refuses one of 200.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
