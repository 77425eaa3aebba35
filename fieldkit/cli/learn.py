"""This module defines ``fieldkit learn``, for a survey's review and for a labelled set."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite, Workers, output_option
from fieldkit.cli.segment import Gsd, parse_gsd_m
from fieldkit.cli.summary import figure_table
from fieldkit.core.errors import InputError

if TYPE_CHECKING:
    from fieldkit.pipeline.learning import Learning

_SOURCE_HELP = "A folder that 'fieldkit inspect' wrote, or a folder of labelled images."
_MODEL_HELP = "Save what is learned as this .npz file, for --model. Labelled images need it."
_COLUMNS = ("Examples", "Counter-\nexamples", "Proposals\nadded", "Kept", "Removed", "Proposed\nm2")


def learn(
    source: Annotated[Path, Argument(metavar="OUT|SET", help=_SOURCE_HELP)],
    output: Annotated[Path | None, output_option(metavar="MODEL", help=_MODEL_HELP)] = None,
    gsd_mm: Gsd = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn from the areas that you accepted, rejected and drew, and propose again."""
    from fieldkit.store.schema import GEOPACKAGE, RUN_FILE

    gsd_m = parse_gsd_m(gsd_mm)
    if not source.is_dir():
        raise InputError(f"{source} is not a folder. Give a survey's folder, or one of labelled images.")
    if (source / GEOPACKAGE).exists() or (source / RUN_FILE).exists():
        if gsd_m:
            raise InputError(f"{source} is a survey, and --gsd-mm is for labelled images.")
        from fieldkit import pipeline

        _print_learning(pipeline.learn(source, output, workers=workers, overwrite=overwrite))
    elif output:
        from fieldkit.evaluate.learning import learn_from_set

        lesson = learn_from_set(source, output, gsd_m, workers, overwrite)
        patches = ", ".join(f"{name} {count:,}" for name, count in lesson.patches.items())
        stdout.print(f"Images:       {lesson.images}\nPatches:      {patches}")
    else:
        raise InputError(
            f"{source} has no {GEOPACKAGE}. Give a folder that fieldkit inspect wrote, or give -o MODEL "
            "to learn from labelled images."
        )
    if output:
        stdout.print(f"Model:        {output}")


def _print_learning(learning: "Learning") -> None:
    survey, fit, renewal = learning.survey, learning.fit, learning.renewal
    groups = (renewal.added, renewal.kept, renewal.removed) if renewal else ()
    changes = [Counter(defect.class_name for defect in group) for group in groups]
    proposed = survey.record.learned.classes if renewal and survey.record.learned else []
    table = figure_table(("Class",), _COLUMNS)
    for name in survey.catalogue.classes:
        counts = [counter[name] for counter in (fit.positives, fit.negatives, *changes)]
        if name in proposed or any(counts):
            open_areas = (d for d in survey.defects if d.class_name == name and d.status == "proposed")
            area_m2 = sum(defect.area_m2 or 0 for defect in open_areas if defect.counted)
            cells = [*map(str, counts), *[f"{area_m2:.2f}"] * bool(renewal and survey.frame.scaled)]
            table.add_row(name, *cells, *["-"] * (len(_COLUMNS) - len(cells)))
    stdout.print(table)
    if names := learning.sound_surfaces:
        stdout.print(f"Reviewed:     {', '.join(names)}; taken as sound between defects, and left unchanged")
    if renewal:
        stdout.print("Next:         review the new proposals, then learn again or report")
