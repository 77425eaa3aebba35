"""These functions read a cell as a person may have typed it."""

from typing import Any

from fieldkit.store.schema import CHOICES


def read_text(cell: Any) -> str | None:
    return None if cell is None else str(cell).strip() or None


def read_key(cell: Any) -> str | None:
    """Return a typed name as a key, so that ``Brick damage`` is ``brick_damage``."""
    return "_".join((read_text(cell) or "").casefold().replace("-", " ").split()) or None


def read_choice(column: str, cell: Any) -> str | None:
    """Return the one of a column's ``CHOICES`` that a cell spells, in any letter case or spacing."""
    typed = (read_key(cell) or "").replace("_", "")
    return next((choice for choice in CHOICES[column] if choice.casefold() == typed), None)


def describe_choices(column: str) -> str:
    return f"{column} must be one of: {', '.join(CHOICES[column])}"
