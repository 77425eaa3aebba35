"""This module prints the table that a run ends with."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

from fieldkit.cli.console import stdout

if TYPE_CHECKING:
    from fieldkit.align.alignment import Residual
    from fieldkit.survey.survey import Survey

_COLUMNS = ("Pixel\nmm", "Inspected\nm2", "Unseen\nm2", "Cracks", "Length\nm", "Areas", "Area\nm2")


def print_summary(survey: "Survey") -> None:
    record = survey.record
    table = figure_table(("Surface", "Title"), _COLUMNS)
    for surface in record.surfaces:
        defects = [defect for defect in survey.defects if defect.surface == surface.id and defect.counted]
        cracks = [defect.length_m or 0 for defect in defects if defect.is_crack]
        areas = [defect.area_m2 or 0 for defect in defects if defect.shape == "area"]
        pixel_m = surface.pixel_size_m
        sizes = (
            [f"{1000 * pixel_m:.1f}", f"{surface.inspected_m2:.1f}", f"{surface.unseen_m2:.1f}"]
            if pixel_m
            else ["-"] * 3
        )
        found = [
            cell
            for group in (cracks, areas)
            for cell in (str(len(group)), f"{sum(group):.2f}" if pixel_m else "-")
        ]
        if surface.note and not cracks:
            found[:2] = "--"
        if surface.note and not (areas or surface.inspected_m2):
            found[2:] = "--"
        table.add_row(surface.id, Text(survey.surfaces[surface.id].title), *sizes, *found)
    if record.surfaces:
        stdout.print(table)
    if points := record.control.points:
        stdout.print(_residual_table(points))
    if photos := record.photos:
        stdout.print(f"Photos used:  {sum(photo.used for photo in photos)} of {len(photos)}")
    accuracy = record.accuracy
    within = f", to about {accuracy.horizontal_m:.2g} m" if accuracy.horizontal_m else ""
    stdout.print(f"Coordinates:  {record.crs or 'local'}{within} ({accuracy.placed_by})")
    for title, words in _findings(survey):
        stdout.print(Text(f"{title:<14}{words}"))
    on_walls = any(surface.kind != "plan" for surface in record.surfaces)
    for title, name in (
        ("GeoPackage:", "inspection.gpkg"),
        ("Open in QGIS:", "elevations.qgz" if on_walls else "site.qgz"),
        ("Report:", "report.pdf"),
    ):
        if name in record.files:
            stdout.print(f"{title:<14}{survey.folder / name}")
    stdout.print(f'{"Review with:":<14}fieldkit review "{survey.folder}"')


def _findings(survey: "Survey") -> Iterator[tuple[str, str]]:
    from fieldkit.export import wording
    from fieldkit.export.register import inspected_share

    surfaces = survey.surfaces.values()
    searched = [surface for surface in surfaces if inspected_share([surface])]
    if joints := [
        defect.length_m or 0 for defect in survey.defects if defect.is_open_joint and defect.counted
    ]:
        yield (
            "Open joints:",
            f"{len(joints)}" + f", with a length of {sum(joints):.2f} m" * survey.frame.scaled,
        )
    if subject := survey.record.subject:
        yield "Coverage:", wording.subject_coverage(subject)
    adrift = sum(not defect.counted and defect.status != "rejected" for defect in survey.defects)
    statuses = Counter(d.status for d in survey.defects if d.counted or d.status == "rejected")
    counts = ", ".join(f"{count} {status}" for status, count in sorted(statuses.items()))
    aside = f"; {adrift} not counted, for lying on no surface" * bool(adrift)
    if not searched:
        yield "Defects:", "not searched for" + f"; {counts}" * bool(counts) + aside
        return
    counts = counts or f"0 found on the {wording.percent(inspected_share(surfaces))} that was searched"
    left_out = [surface.id for surface in surfaces if surface not in searched]
    yield "Defects:", counts + aside + f"; not searched: {wording.join_names(left_out)}" * bool(left_out)
    reviewed = sum(surface.reviewed for surface in searched)
    remedy = "; the rest are not assessed until you tick them as reviewed" * (reviewed < len(searched))
    yield "Reviewed:", f"{reviewed} of {wording.plural(len(searched), 'searched surface')}{remedy}"


def _residual_table(points: "list[Residual]") -> Table:
    from fieldkit.export.wording import residuals_mm

    table = figure_table(("Point", "Role"), ("Photos", "East mm", "North mm", "Up mm"))
    for point in points:
        table.add_row(point.point, point.role, str(point.photos), *residuals_mm(point))
    return table


def figure_table(names: tuple[str, ...], figures: tuple[str, ...]) -> Table:
    table = Table(*names, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in figures:
        table.add_column(heading, justify="right")
    return table
