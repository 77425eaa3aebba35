"""This module trains the area head from the public sets and the marked pictures, and writes it as ONNX."""

from functools import partial
from pathlib import Path

from fieldkit.core.tasks import run_tasks
from fieldkit.detect.area_head import HEAD_CLASSES
from fieldkit.features.encoder import load_encoder
from fieldkit.training.areas.examples import (
    deposit_views,
    marked_views,
    public_views,
    synthetic_views,
)
from fieldkit.training.areas.fit import HeadOptions, collect_patches, fit_head
from fieldkit.training.areas.planting import lacuna_views, planted_views, stained_views
from fieldkit.training.areas.staining import read_decals
from fieldkit.training.common.files import guard_model
from fieldkit.training.common.perceptron import embed_cached
from fieldkit.training.segmenter.datasets import read_public


def train_area_head(
    data: Path, labels: Path, pictures: Path, output: Path, options: HeadOptions, *, overwrite: bool = False
) -> None:
    """Write the head. The features are kept beside it, so that another training encodes nothing again."""
    guard, encoder = guard_model("area-head", output, None, overwrite), load_encoder()
    views = [*marked_views(labels / "marks.csv", pictures, data), *public_views(data)]
    decals, stock = read_decals(pictures), read_public(data).stock
    planted = [*planted_views(views, stock), *stained_views(views, decals), *lacuna_views(views)]
    views += [*deposit_views(views), *planted, *synthetic_views(stock)]
    # These have their own file, since the wall that they mark as sound may be cracked.
    views += marked_views(labels / "stains.csv", pictures, data)
    pixels = [view.rgb for view in views]
    features = run_tasks(partial(embed_cached, encoder, output), pixels, "Encoding the pictures")
    head = fit_head(collect_patches(list(zip(views, features, strict=True)), options), options)
    with guard.drafts() as drafts:
        head.write(drafts[output], HEAD_CLASSES)
