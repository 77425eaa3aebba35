"""Score `fieldkit segment --hints` and `fieldkit learn SET` on the spalled pictures of phinet-spalling.

python benchmarks/hints.py --split val

Each picture gets five hints of one pixel at random inside its spalls, and five outside. Each model learns
from ten spalled pictures of val, drawn at random, and is scored on the split's other spalled pictures.
"""

import argparse
import os
import tempfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image

from fieldkit.core.arrays import Array
from fieldkit.core.classes import IGNORE, Label
from fieldkit.detect.area_head import AreaHead
from fieldkit.detect.head_file import write_head
from fieldkit.detect.segment import segment_files
from fieldkit.detect.settings import DetectSettings
from fieldkit.detect.stages import DetectionModels
from fieldkit.evaluate.labels import read_labelled_set
from fieldkit.evaluate.learning import learn_from_samples
from fieldkit.evaluate.samples import Sample
from fieldkit.features.encoder import Encoder, load_encoder

HINTS, EXAMPLES = 5, 10
SPALLING = (Label.PEELING, Label.BRICK_DAMAGE)


def remember_features() -> None:
    """Encode each picture only once, for all the runs."""
    known, embed = dict[bytes, Array](), Encoder.embed

    def embed_once(encoder: Encoder, rgb: Array, wanted: Array) -> Array:
        if (key := rgb.tobytes()) not in known:
            known[key] = embed(encoder, rgb, wanted)
        return known[key]

    patch.object(Encoder, "embed", embed_once).start()


def write_hints(samples: Sequence[Sample], folder: Path, seed: int) -> None:
    for sample in samples:
        truth, rng = sample.load()[1], np.random.default_rng([seed, zlib.crc32(sample.name.encode())])
        hints = np.full(truth.shape, IGNORE, np.uint8)
        for label in (Label.PEELING, Label.BACKGROUND):
            hints[tuple(rng.choice(np.argwhere(truth == label), HINTS).T)] = label
        Image.fromarray(hints).save(folder / f"{sample.name}.png")


def score(samples: Sequence[Sample], models: DetectionModels, hints: Path | None = None) -> dict[str, Array]:
    """Return each picture's intersection and union."""
    counts = {}
    for sample in samples:
        with tempfile.TemporaryDirectory() as folder:
            (written,) = segment_files(sample.image_path, Path(folder), models, workers=1, hints=hints)
            with Image.open(written) as mask:
                found = np.isin(mask, SPALLING)
        truth = sample.mask(found.shape)
        spalled = truth == Label.PEELING
        counts[sample.name] = np.array([(found & spalled).sum(), (found & (truth != IGNORE) | spalled).sum()])
    return counts


def pooled_iou(counts: dict[str, Array], samples: Sequence[Sample]) -> float:
    intersection, union = sum(counts[sample.name] for sample in samples)
    return intersection / union


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="val", choices=["val", "test"])
    parser.add_argument("--draws", type=int, default=3, help="of the hints, and of the ten pictures")
    arguments = parser.parse_args()
    labels = read_labelled_set(Path(os.environ["FIELDKIT_DATA"]) / "defects" / "phinet-spalling")
    samples, pool = (
        [sample for sample in labels.split(split) if (sample.load()[1] == Label.PEELING).any()]
        for split in (arguments.split, "val")
    )
    remember_features()
    encoder, shipped = load_encoder(), DetectionModels(DetectSettings())
    default = score(samples, shipped)
    print(f"{len(samples)} spalled pictures of {arguments.split}: IoU {pooled_iou(default, samples):.3f}")
    print("draw  hints  learned  default on the same pictures")
    for seed in range(arguments.draws):
        taught = [pool[index] for index in np.random.default_rng(seed).permutation(len(pool))[:EXAMPLES]]
        rest = [sample for sample in samples if sample.group not in {one.group for one in taught}]
        with tempfile.TemporaryDirectory() as name:
            write_hints(samples, folder := Path(name), seed)
            hinted = pooled_iou(score(samples, shipped, folder), samples)
            write_head(folder / "model.npz", learn_from_samples(taught, AreaHead(), encoder, None, 1)[0])
            learned = pooled_iou(score(rest, DetectionModels(DetectSettings(), folder / "model.npz")), rest)
        print(f"{seed:4}  {hinted:.3f}  {learned:7.3f}  {pooled_iou(default, rest):7.3f}", flush=True)


if __name__ == "__main__":
    main()
