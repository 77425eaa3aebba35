"""This step gives the layers of format 1 the columns of format 2, whose names a person may have used."""

from collections.abc import Container, Sequence
from itertools import count

from fieldkit.core.crs import SiteFrame
from fieldkit.core.messages import warn
from fieldkit.store.cells import read_choice, read_text
from fieldkit.store.geopackage import Columns, Database, Table
from fieldkit.store.schema import CHOICES, EDITABLE, JUDGEMENTS, LAYERS, SURFACE_LAYERS

# The person's values are read from the first layers of each group, and the others hold copies of them.
_GROUPS = (
    ([layer.name for layer in EDITABLE], ("defects", "defects_3d"), ("number", *JUDGEMENTS)),
    (SURFACE_LAYERS, (), ("grade", "comment")),
)


def add_new_columns(database: Database, frame: SiteFrame) -> None:
    """Add the columns, and the layers of points. A person's column of the same name keeps all its values."""
    points = [layer for layer in EDITABLE if layer.shape == "point"]
    _move_layers_aside(database, [layer.name for layer in points])
    for originals, copies, names in _GROUPS:
        sources, others = (list(filter(None, map(database.table, some))) for some in (originals, copies))
        columns: Columns = {name: LAYERS[originals[0]].columns[name] for name in names}
        for name, kind in columns.items():
            theirs = [table for table in sources if _find_column(table, name)]
            if theirs and kind == "TEXT" and all(_fits(table, name) for table in theirs):
                _rename([*sources, *others], name, name)
            elif any(_find_column(table, name) for table in (*sources, *others)):
                aside = _move_aside(sources, others, name, kind)
                if not database.is_copy:
                    warn(f"fieldkit now has a column '{name}', so yours is kept as '{aside}'.")
        for table in (*sources, *others):
            table.add_columns(columns)
    for layer in points:
        layer.ensure(database, frame)


def _move_layers_aside(database: Database, names: Sequence[str]) -> None:
    """A person's own layer of one of these names would otherwise be counted as defects."""
    for theirs in database.layer_names():
        if theirs.casefold() in names:
            taken = [name.casefold() for name in database.layer_names()]
            database.rename_layer(theirs, aside := _name_aside(theirs.casefold(), taken))
            if not database.is_copy:
                warn(f"fieldkit now has a layer '{theirs.casefold()}', so yours is kept as '{aside}'.")


def _name_aside(name: str, taken: Container[str]) -> str:
    return next(new for n in count(1) if (new := f"own_{name}{f'_{n}' * (n > 1)}") not in taken)


def _find_column(table: Table, name: str) -> str | None:
    """SQLite takes names that differ only in letter case for the same."""
    return next((have for have in table.columns if have.casefold() == name), None)


def _fits(table: Table, name: str) -> bool:
    """Return whether a person's column can simply become fieldkit's."""
    theirs = str(_find_column(table, name))
    cells = (row.cells[theirs] for row in table.rows() if read_text(row.cells[theirs]))
    is_text = table.columns[theirs].upper().startswith("TEXT")
    return is_text and (name not in CHOICES or all(read_choice(name, cell) for cell in cells))


def _rename(tables: Sequence[Table], name: str, new_name: str) -> None:
    for table in tables:
        if (theirs := _find_column(table, name)) and theirs != new_name:
            table.rename_column(theirs, new_name)


def _move_aside(sources: Sequence[Table], others: Sequence[Table], name: str, kind: str) -> str:
    """Rename a person's column, copy the values that fieldkit's understands, and return the new name."""
    tables = [*sources, *others]
    aside = _name_aside(name, [have.casefold() for table in tables for have in table.columns])
    _rename(tables, name, aside)
    for table in (table for table in sources if aside in table.columns and kind == "TEXT"):
        table.add_columns({name: kind})
        for row in table.rows():
            if isinstance(cell := row.cells[aside], str):
                table.update(row.fid, {name: read_choice(name, cell) if name in CHOICES else cell})
    return aside
