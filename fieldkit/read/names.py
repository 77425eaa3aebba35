"""Photos' names: as other programs write them, and in our messages."""

import unicodedata
from collections.abc import Sequence


def plain_name(name: str) -> str:
    """The same for any letter case, either slash, and accents as macOS or Windows stores them."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold()


def listed(names: Sequence[str], most: int = 20, separator: str = ", ") -> str:
    return separator.join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
