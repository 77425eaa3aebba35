"""This module defines the commands under ``fieldkit train``."""

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite, Seed, output_option
from fieldkit.core.classes import AREA_DEFECTS, SEGMENTER_LABELS, Label
from fieldkit.core.errors import InputError
from fieldkit.core.extras import require_diffusion, require_training
from fieldkit.training.segmenter.options import Architecture, SegmenterOptions

if TYPE_CHECKING:
    from fieldkit.evaluate.scores import Tally

_network = partial(Option, rich_help_panel="Network")
_schedule = partial(Option, rich_help_panel="Length of training")
_data = partial(Option, rich_help_panel="Training data")

_PublicData = Annotated[Path, Argument(help="The folder of the public data sets of the manual.")]
_Pictures = Annotated[Path, Option(metavar="DIR", help="The pictures that the marks are on.")]
_Marks = Annotated[Path, Option(metavar="FILE", help="The marks.")]
_MARKS = Path("labels/marks.csv")
_Model = Annotated[Path, output_option(metavar="MODEL", help="The .onnx file to write.")]
_Minutes = Annotated[float, Option(metavar="X", help="Train for this many minutes.")]
_Steps = Annotated[int, Option(min=1, metavar="N", help="The number of steps. 1,000 take a minute or two.")]
_StepsInstead = Annotated[int | None, Option(min=1, metavar="N", help="Train for N steps, not for a time.")]
_Start = Annotated[str, Option(metavar="FROM", help="Start from 'shipped', 'scratch' or an .onnx file.")]
_Seed32 = Annotated[int, Option(min=0, max=2**32, metavar="N", help="The seed of the random numbers.")]
_Public = Annotated[bool, Option("--public", help="The folder holds the public data sets of the manual.")]
_Walls = Annotated[list[Path], Argument(help="Images of the wall, folders of images, or output folders.")]
_Mask = Annotated[Path | None, Option(metavar="FILE", help="For one image: the damage to leave out.")]


def segmenter(
    data: Annotated[
        list[Path],
        Argument(help="Reviewed output folders, or folders of masks, LabelMe, COCO or YOLO labels."),
    ],
    output: _Model,
    architecture: Annotated[
        Architecture, _network(metavar="NAME", help=f"One of: {', '.join(Architecture)}.")
    ] = SegmenterOptions.architecture,
    start: Annotated[
        str | None,
        _network(metavar="FROM", help="Start from 'shipped', 'imagenet', 'scratch' or an .onnx file."),
    ] = None,
    joints: Annotated[
        bool, _network(help="Learn mortar joints as a separate class.")
    ] = SegmenterOptions.joints,
    bias: Annotated[
        list[str] | None,
        _network(metavar="CLASS=X", help="Report more or less of a class: stain=-1 is less."),
    ] = None,
    steps: Annotated[
        int, _schedule(min=1, metavar="N", help="The number of batches.")
    ] = SegmenterOptions.steps,
    minutes: Annotated[
        float | None, _schedule(metavar="X", help="Finish in this time, with fewer steps if necessary.")
    ] = None,
    learning_rate: Annotated[
        float | None, _schedule(metavar="X", help="The peak rate.", show_default="0.001; 0.0001 to fine-tune")
    ] = None,
    resume: Annotated[bool, _schedule("--resume", help="Continue from the checkpoint beside MODEL.")] = False,
    batch: Annotated[
        int, _data(min=2, max=1024, metavar="N", help="Crops per batch.")
    ] = SegmenterOptions.batch,
    crop: Annotated[int, _data(metavar="PX", help="The side of a crop.")] = SegmenterOptions.crop_px,
    synthetic: Annotated[
        float, _data(metavar="X", help="The share of synthetic walls, from 0 to 1.")
    ] = SegmenterOptions.synthetic_share,
    reuse: Annotated[
        int, _data(min=1, metavar="N", help="Crops per scene. Raise it for a GPU.")
    ] = SegmenterOptions.reuse,
    public: _Public = False,
    seed: _Seed32 = SegmenterOptions.seed,
    workers: Annotated[
        int, Option(min=0, metavar="N", help="The number of extra processes that prepare scenes.")
    ] = SegmenterOptions.workers,
    overwrite: Overwrite = False,
) -> None:
    """Train the defect segmenter on your own labelled photos."""
    options = SegmenterOptions(
        architecture=architecture, start=start, steps=steps, minutes=minutes, batch=batch, crop_px=crop,
        learning_rate=learning_rate, synthetic_share=synthetic, reuse=reuse, joints=joints,
        bias=dict(map(_parse_bias, bias or ())), seed=seed, workers=workers,
    )  # fmt: skip
    if public and len(data) > 1:
        raise InputError("--public takes one folder. Train on your own sets afterwards, with --start.")
    require_training("timm", "segmentation_models_pytorch")
    from fieldkit.training.segmenter.datasets import read_training_set

    sets = data[0] if public else [read_training_set(folder) for folder in data]
    from fieldkit.training.segmenter.train import train_segmenter

    trained = train_segmenter(sets, output, options, resume=resume, overwrite=overwrite)
    stdout.print(f"Wrote {output} after {trained.steps} steps.")
    for name, counts in trained.scores.items():
        stdout.print(f"{name}, val: {_format_scores(counts)}")


def crack_classifier(
    data: _PublicData,
    output: _Model,
    pictures: _Pictures,
    marks: _Marks = _MARKS,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Rebuild the shipped classifier of candidate cracks."""
    require_training()
    from fieldkit.training.cracks.train import train_crack_classifier

    train_crack_classifier(data, marks, pictures, output, seed, overwrite=overwrite)
    stdout.print(f"Wrote {output}")


def crack_head(
    data: _PublicData,
    output: _Model,
    pictures: _Pictures,
    marks: _Marks = _MARKS,
    seed: _Seed32 = 0,
    overwrite: Overwrite = False,
) -> None:
    """Rebuild the shipped head that judges candidate cracks by their surroundings."""
    require_training()
    from fieldkit.training.cracks.head import train_crack_head

    train_crack_head(data, marks, pictures, output, seed, overwrite=overwrite)
    stdout.print(f"Wrote {output}")


def denoiser(
    data: Annotated[list[Path], Argument(help="Folders of sharp photos with little noise.")],
    output: _Model,
    minutes: _Minutes = 5,
    steps: _StepsInstead = None,
    start: _Start = "shipped",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train the denoiser on clean photos of your own surfaces. It needs no labels."""
    _check_minutes(minutes)
    require_training()
    from fieldkit.enhance.denoiser import SHIPPED_MODEL
    from fieldkit.training.denoiser.train import train_denoiser

    weights = _parse_start(start, SHIPPED_MODEL)
    train_denoiser(data, output, minutes, steps, weights, seed, overwrite=overwrite)
    stdout.print(f"Wrote {output}")


def area_head(
    data: _PublicData,
    labels: Annotated[Path, Argument(help="The folder of marks.csv and stains.csv.")],
    pictures: Annotated[Path, Argument(help="The folder of the pictures that they name.")],
    output: _Model,
    seed: _Seed32 = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train the shipped area head again. For your own site, use 'fieldkit learn'."""
    require_training()
    from fieldkit.training.areas.fit import HeadOptions
    from fieldkit.training.areas.train import train_area_head

    train_area_head(data, labels, pictures, output, HeadOptions(seed=seed), overwrite=overwrite)
    stdout.print(f"Wrote {output}")


def upscaler(
    data: Annotated[list[Path], Argument(help="Folders of sharp photos.")],
    output: _Model,
    steps: _Steps = 3000,
    start: _Start = "shipped",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train the upscaler on sharp photos of your own art. It needs no labels."""
    require_training()
    from fieldkit.tilework.upscaler import SHIPPED_MODEL
    from fieldkit.training.upscaler.train import train_upscaler

    train_upscaler(data, output, steps, _parse_start(start, SHIPPED_MODEL), seed, overwrite=overwrite)
    stdout.print(f"Wrote {output}")


def inpainter(
    data: _Walls,
    output: _Model,
    mask: _Mask = None,
    minutes: _Minutes = 5,
    steps: _StepsInstead = None,
    start: _Start = "shipped",
    vit: Annotated[
        str | None, Option(metavar="NAME", help="Add a pretrained vision transformer, by its name in timm.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train the inpainter on the intact parts of your own mural. It needs no labels."""
    _check_minutes(minutes)
    require_training("timm")
    from fieldkit.restore.inpainter import SHIPPED_MODEL
    from fieldkit.training.inpainter.train import train_inpainter

    weights = _parse_start(start, SHIPPED_MODEL)
    train_inpainter(
        data, output, minutes, steps, mask=mask, start=weights, vit=vit, seed=seed, overwrite=overwrite
    )
    stdout.print(f"Wrote {output}. Use it with: fieldkit restore ... --model {output}")


def lora(
    data: _Walls,
    output: Annotated[Path, output_option(metavar="MODEL", help="The .safetensors file to write.")],
    checkpoint: Annotated[
        str | None, Option(metavar="NAME|DIR", help="A Stable Diffusion model: a hub name or a folder.")
    ] = None,
    mask: _Mask = None,
    prompt: Annotated[
        str | None, Option(metavar="TEXT", help="Say what the wall shows. Use the same words to restore.")
    ] = None,
    crops: Annotated[int, Option(min=1, max=1000, metavar="N", help="The number of crops to train on.")] = 30,
    epochs: Annotated[int, Option(min=1, metavar="N", help="The number of passes over the crops.")] = 15,
    rank: Annotated[int, Option(min=1, max=256, metavar="N", help="The rank of the adaptation.")] = 8,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Adapt Stable Diffusion to the style of your own mural, from its intact parts."""
    require_diffusion()
    from fieldkit.restore.diffusion import PROMPT
    from fieldkit.training.diffusion.lora import train_lora

    train_lora(
        data,
        output,
        checkpoint,
        mask=mask,
        prompt=prompt or PROMPT,
        crops=crops,
        epochs=epochs,
        rank=rank,
        seed=seed,
        overwrite=overwrite,
    )
    stdout.print(f"Wrote {output}. Use it with: fieldkit restore ... --method diffusion --lora {output}")


def tiles(
    data: Annotated[list[Path], Argument(help="Folders of wall images with YOLO, COCO or VOC boxes.")],
    output: _Model,
    minutes: _Minutes = 3,
    steps: _StepsInstead = None,
    start: _Start = "shipped",
    public: _Public = False,
    seed: _Seed32 = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train the tile detector on your own walls, from boxes named 'tile' and 'no_tile'."""
    _check_minutes(minutes)
    require_training("ultralytics")
    from fieldkit.tilework.network import SHIPPED_MODEL
    from fieldkit.training.tiles.train import train_tiles

    weights = _parse_start(start, SHIPPED_MODEL)
    train_tiles(data, output, minutes, steps, weights, seed, public=public, overwrite=overwrite)
    stdout.print(f"Wrote {output}. To use it, set 'model' under [tiles] in a profile that extends 'tiles'.")


def tile_map(
    data: Annotated[Path, Argument(help="The folder of the public data sets of the manual.")],
    output: _Model,
    steps: Annotated[
        int, Option(min=1, metavar="N", help="The number of batches, or of the head's views.")
    ] = 2000,
    head: Annotated[bool, Option("--head", help="Train the head that reads the encoder instead.")] = False,
    seed: _Seed32 = 0,
    overwrite: Overwrite = False,
) -> None:
    """Rebuild the shipped network that maps tilework and its gaps."""
    require_training()
    from fieldkit.training.tile_map.train import train_tile_head, train_tile_map

    (train_tile_head if head else train_tile_map)(data, output, steps, seed, overwrite=overwrite)
    stdout.print(f"Wrote {output}")


def tile_generator(
    data: Annotated[
        Path, Argument(help="An image of the wall, an output folder, or a folder of tile images.")
    ],
    output: _Model,
    steps: _Steps = 6000,
    size: Annotated[
        int | None,
        Option(
            metavar="PX", help="The side of a tile: 32, 64, 128 or 256.", show_default="to suit the computer"
        ),
    ] = None,
    mosaic_slice: Annotated[bool, Option(help="Also train on tiles that are cut up and mixed.")] = True,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train a model that draws new tiles like the ones that remain on a wall.

    If training stops, give the same command again to continue it.
    """
    require_training()
    from fieldkit.training.tile_generator.train import train_tile_generator

    train_tile_generator(data, output, steps, size, mosaic_slice, seed, overwrite=overwrite)
    stdout.print(f"Wrote {output}. To see its tiles: fieldkit sample-tiles {output} -o tiles.png")


def _check_minutes(minutes: float) -> None:
    if not 0 < minutes < math.inf:
        raise InputError(f"--minutes is {minutes:g}. Give a time above 0.")


def _parse_start(start: str, shipped: Path) -> Path | None:
    """Return the model whose weights training starts from, or None to start from random weights."""
    return {"shipped": shipped, "scratch": None}.get(start, Path(start))


def _parse_bias(text: str) -> tuple[int, float]:
    name, _, number = text.partition("=")
    try:
        label, value = Label[name.strip().upper()], float(number)
        if label in SEGMENTER_LABELS and math.isfinite(value):
            return label, value
    except (KeyError, ValueError):
        pass
    raise InputError(f"--bias is '{text}'. Give a class and a number, such as stain=-1.")


def _format_scores(counts: "Tally") -> str:
    scores = {"crack line F1": counts.line_f1 if counts.lines.labelled else None}
    scores |= {
        f"{label.key} IoU": counts.iou(label) for label in AREA_DEFECTS if counts.confusion[label].any()
    }
    scores["false alarms"] = counts.false_alarm_rate
    return ", ".join(f"{name} {value:.2f}" for name, value in scores.items() if value is not None)
