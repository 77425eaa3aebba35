"""This module defines the ``restore`` command."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite, Workers, model_option
from fieldkit.core.errors import InputError
from fieldkit.core.extras import require_diffusion

if TYPE_CHECKING:
    from fieldkit.restore import Method, Outputs, Restoration

_folder = partial(Option, rich_help_panel="For an output folder")
_image = partial(Option, rich_help_panel="For one image")
_choice = partial(Option, metavar="N", rich_help_panel="Choosing between several fills")
_tiles = partial(Option, rich_help_panel="For --method tiles")
_diffusion = partial(Option, rich_help_panel="For --method diffusion")

_SOURCE_HELP = "A folder that 'fieldkit inspect' wrote, or one image."
_METHOD_HELP = "How to fill the damage: structure, hybrid, diffusion or tiles."
_TREATMENT_HELP = (
    "Show every repair as: reconstruction, tratteggio, neutral, render, matching_render, repointing or "
    "cleaning."
)
_GUIDES_HELP = "Lines that say what to copy, mirror or follow: a text file, or a layer from QGIS."


def restore(
    source: Annotated[Path, Argument(metavar="OUT|IMAGE", help=_SOURCE_HELP)],
    method: Annotated[
        Literal["structure", "hybrid", "diffusion", "tiles"],
        Option(metavar="NAME", case_sensitive=False, help=_METHOD_HELP),
    ] = "structure",
    treatment: Annotated[
        Literal[
            "reconstruction", "tratteggio", "neutral", "render", "matching_render", "repointing", "cleaning"
        ]
        | None,
        Option(metavar="NAME", case_sensitive=False, help=_TREATMENT_HELP),
    ] = None,
    guides: Annotated[Path | None, Option(metavar="FILE", help=_GUIDES_HELP)] = None,
    model: Annotated[Path | None, model_option(help="Your own inpainter, as an ONNX file.")] = None,
    profile: Annotated[
        str | None, Option(metavar="NAME", help="Take the settings from this profile or TOML file.")
    ] = None,
    classes: Annotated[
        str | None, _folder(metavar="A,B", help="Fill only these classes, such as crack,peeling.")
    ] = None,
    surface: Annotated[
        list[str] | None, _folder(metavar="ID", help="Restore only this surface. You can repeat the option.")
    ] = None,
    output: Annotated[
        Path | None, _image("--output", "-o", metavar="FILE", help="The .tif or .png file to write.")
    ] = None,
    mask: Annotated[Path | None, _image(metavar="FILE", help="Fill where this mask is not zero.")] = None,
    grow: Annotated[bool, _image("--grow", help="Also fill damage just outside the mask.")] = False,
    candidates: Annotated[int, _choice(help="Make N fills, draw them side by side, and keep the best.")] = 1,
    pick: Annotated[int | None, _choice(help="Keep the fill with this number.")] = None,
    generator: Annotated[
        Path | None, _tiles(metavar="FILE", help="A model from 'fieldkit train tile-generator'.")
    ] = None,
    checkpoint: Annotated[
        str | None, _diffusion(metavar="NAME|DIR", help="A Stable Diffusion model: a hub name or a folder.")
    ] = None,
    lora: Annotated[
        Path | None, _diffusion(metavar="FILE", help="A file from 'fieldkit train lora'.")
    ] = None,
    prompt: Annotated[str | None, _diffusion(metavar="TEXT", help="Say what the wall shows.")] = None,
    steps: Annotated[
        int | None, _diffusion(metavar="N", help="The number of sampling steps.", show_default="25")
    ] = None,
    strength: Annotated[
        float | None, _diffusion(metavar="X", help="How much to change the hybrid fill.", show_default="0.55")
    ] = None,
    guidance: Annotated[
        float | None, _diffusion(metavar="X", help="How closely to follow the prompt.", show_default="7.5")
    ] = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Show how a wall could look after repair. The result is synthetic."""
    from fieldkit import pipeline
    from fieldkit.pipeline.restore_request import choose_restore_settings, choose_tile_method
    from fieldkit.restore import Method, Outputs, Request, restore_image
    from fieldkit.restore.previews import preview_files

    if not source.exists():
        raise InputError(f"{source}: no such file or folder.")
    sampling = {"prompt": prompt, "steps": steps, "strength": strength, "guidance": guidance}
    if method != "diffusion":
        _refuse("--method diffusion", checkpoint=checkpoint, lora=lora, **sampling)
    if method != "tiles":
        _refuse("--method tiles", generator=generator)
    if source.is_dir():
        _refuse(f"one picture, and {source} is a folder", output=output, mask=mask)
    else:
        _refuse(f"an output folder, and {source} is a picture", classes=classes, surface=surface or None)
        if not output:
            raise InputError(f"Say where to write the restored copy of {source}, as in -o restored.tif.")

    class_names = classes.lower().replace(",", " ").split() if classes else None
    settings = choose_restore_settings(source, profile, class_names, treatment)
    request = Request(settings, candidates=candidates, pick=pick, workers=workers)
    chosen = _load_diffusion(checkpoint, lora, sampling) if method == "diffusion" else Method(method)
    chosen = choose_tile_method(source, profile, generator, workers) if method == "tiles" else chosen
    request = replace(request, method=replace(chosen, model=model))

    if output:
        restoration = restore_image(
            source, mask, output, request, guides=guides, grow=grow, overwrite=overwrite
        )
        _print_restoration(Outputs.beside(output), restoration)
        return
    surface_ids = [name.lower() for name in surface or ()]
    made = pipeline.restore(source, request, surface_ids, guides=guides, overwrite=overwrite)
    for name, restoration in made.items():
        _print_restoration(preview_files(source, name), restoration)
    stdout.print(f"Before and after: {source / 'report.html'}")


def _refuse(purpose: str, **options: object) -> None:
    """Raise an error if any of these options was given, because they are only for ``purpose``."""
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"--{given[0]} is for {purpose}.")


def _load_diffusion(checkpoint: str | None, lora: Path | None, sampling: dict[str, Any]) -> "Method":
    require_diffusion()
    from fieldkit.restore.diffusion import Sampling
    from fieldkit.training.diffusion.repaint import diffusion_method

    given = {name: value for name, value in sampling.items() if value is not None}
    return diffusion_method(checkpoint, lora, Sampling(**given))


def _print_restoration(outputs: "Outputs", restoration: "Restoration") -> None:
    from fieldkit.restore.fills import TREATMENT_TITLES
    from fieldkit.restore.outputs import read_fills

    stdout.print(
        f"Wrote {outputs.restored}: {restoration.invented_px:,} px invented, as {outputs.invented.name} shows"
    )
    for fill in read_fills(outputs.fills)[:1]:
        stdout.print(
            f"  The largest fill: {TREATMENT_TITLES[fill.treatment].lower()}, from {fill.describe_means()}."
        )
        stdout.print(f"  {outputs.fills.name} says how each fill was made.")
    if restoration.tiles:
        stdout.print(
            f"  Tiles put back: {restoration.tiles:,}. {outputs.sources.name} says where each came from."
        )
    for score in restoration.scores:
        kept = " (kept)" * (score.candidate == restoration.candidate)
        stdout.print(f"  Candidate {score.candidate}: {score}{kept}")
    if restoration.scores:
        stdout.print(f"  See {outputs.sheet}. For another, give --pick NUMBER in place of --candidates.")
