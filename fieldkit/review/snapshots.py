"""A snapshot holds all that the GeoPackage says of some defects, so that an edit of them can be undone."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from fieldkit.review.listing import Listing, RowKey
from fieldkit.store.geopackage import Database, Row
from fieldkit.store.ledger import editable_tables, ledger_tables


@dataclass(frozen=True)
class Snapshot:
    rows: dict[str, tuple[str, Row]]  # the layer and the row of each defect that there was, by id
    records: list[list[Row]]  # their rows in each of the ledger's tables

    @classmethod
    def take(cls, database: Database, listing: Listing, ids: Collection[str]) -> Self:
        names = {listing.defects[name].key: name for name in ids if name in listing.defects}
        rows = {
            names[layer, row.fid]: (layer, row)
            for layer, table in editable_tables(database, {layer for layer, _ in names}).items()
            for row in table.rows([fid for within, fid in names if within == layer])
        }
        return cls(rows, [table.rows(ids, "defect_id") for table in ledger_tables(database)])

    def restore(self, database: Database, listing: Listing, ids: Collection[str]) -> list[RowKey]:
        """Put the defects of these ids back as they were, and return the rows that had to be added."""
        tables, added = editable_tables(database), []
        for name in ids:
            present = listing.defects.get(name)
            if name in self.rows:
                layer, row = self.rows[name]
                table = tables[layer]
                cells = {column: cell for column, cell in row.cells.items() if column in table.columns}
                if present:
                    table.update(present.fid, cells)
                    table.reshape(present.fid, row.geometry)
                else:
                    added.append((layer, table.insert(cells, row.geometry)))
            elif present:
                tables[present.defect.layer].delete(present.fid)
        for table, records in zip(ledger_tables(database), self.records, strict=True):
            table.delete_among(ids, "defect_id")
            for record in records:
                table.insert(record.cells)
        return added
