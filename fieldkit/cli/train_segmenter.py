"""``fieldkit train segmenter``."""

import math
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite
from fieldkit.core.classes import AREA_DEFECTS, Label
from fieldkit.core.errors import InputError, MissingExtraError
from fieldkit.training.segmenter.options import Architecture, Options

if TYPE_CHECKING:
    from fieldkit.evaluate.labels import LabelledSet
    from fieldkit.evaluate.scores import Tally

app = typer.Typer()


@app.command("segmenter")
def segmenter(
    data: Annotated[
        list[Path],
        typer.Argument(help="Reviewed results, or folders of masks, LabelMe, COCO or YOLO labels."),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The .onnx file to write.")],
    architecture: Annotated[Architecture, Option(help="The network.")] = Options.architecture,
    start: Annotated[str | None, Option(help="'shipped', 'imagenet', 'scratch' or an .onnx file.")] = None,
    steps: Annotated[int, Option(min=1, help="How many batches to learn from.")] = Options.steps,
    minutes: Annotated[float | None, Option(help="Finish by then, with fewer steps if need be.")] = None,
    resume: Annotated[bool, Option("--resume", help="Carry on from the checkpoint beside MODEL.")] = False,
    batch: Annotated[int, Option(min=2, max=1024, help="Crops in a step.")] = Options.batch,
    crop: Annotated[int, Option(help="The side of a crop, in pixels.")] = Options.crop_px,
    learning_rate: Annotated[float | None, Option(help="At its peak: 0.001, or 0.0001 to fine-tune.")] = None,
    synthetic: Annotated[float, Option(help="The share of synthetic walls.")] = Options.synthetic_share,
    reuse: Annotated[int, Option(min=1, help="Crops from each scene; raise it for a GPU.")] = Options.reuse,
    joints: Annotated[bool, Option(help="Learn mortar joints as a class of their own.")] = Options.joints,
    bias: Annotated[list[str] | None, Option(help="Such as stain=-1: report less of a class.")] = None,
    public: Annotated[bool, Option("--public", help="DATA is the folder of docs/data.md.")] = False,
    seed: Annotated[int, Option(min=0, max=2**32, help="Of the random numbers.")] = Options.seed,
    workers: Annotated[int, Option(min=0, help="Extra processes that prepare scenes.")] = Options.workers,
    overwrite: Overwrite = False,
) -> None:
    """Fit the defect segmenter to your own labelled photos."""
    options = Options(
        architecture=architecture, start=start, steps=steps, minutes=minutes, batch=batch, crop_px=crop,
        learning_rate=learning_rate, synthetic_share=synthetic, reuse=reuse, joints=joints,
        bias=dict(map(_class_bias, bias or ())), seed=seed, workers=workers,
    )  # fmt: skip
    if public and len(data) > 1:
        raise InputError("--public takes one folder. Train on your own sets afterwards, with --start.")
    if not all(map(find_spec, ("torch", "timm", "onnx", "onnxscript", "segmentation_models_pytorch"))):
        raise MissingExtraError("train")
    sets = data[0] if public else [_read(folder) for folder in data]
    from fieldkit.training.segmenter.train import train_segmenter

    trained = train_segmenter(sets, output, options, resume=resume, overwrite=overwrite)
    stdout.print(f"Wrote {output} after {trained.steps} steps.")
    for name, counts in trained.scores.items():
        stdout.print(f"{name}, val: {_headline(counts)}")


def _read(folder: Path) -> "LabelledSet":
    from fieldkit.evaluate.labels import read_labelled_set
    from fieldkit.evaluate.reviewed import read_reviewed

    return read_reviewed(folder) if (folder / "inspection.gpkg").is_file() else read_labelled_set(folder)


def _class_bias(text: str) -> tuple[int, float]:
    name, _, number = text.partition("=")
    try:
        if math.isfinite(value := float(number)):
            return Label[name.strip().upper()], value
    except (KeyError, ValueError):
        pass
    raise InputError(f"--bias is '{text}'. Give a class and a number, such as stain=-1.")


def _headline(counts: "Tally") -> str:
    scores = {"crack line F1": counts.line_f1 if counts.lines.labelled else None}
    scores |= {
        f"{label.key} IoU": counts.iou(label) for label in AREA_DEFECTS if counts.confusion[label].any()
    }
    scores["false alarms"] = counts.false_alarm_rate
    return ", ".join(f"{name} {value:.2f}" for name, value in scores.items() if value is not None)
