"""This module trains the crack classifier on the candidates that detection traces in labelled pictures."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.classes import IGNORE, Label
from fieldkit.core.errors import InputError
from fieldkit.core.progress import reporting_to, track
from fieldkit.core.raster_reader import GreyReader, RasterReader
from fieldkit.detect.candidates import trace_candidates
from fieldkit.detect.crack_features import describe_stretches
from fieldkit.detect.detector import Detector
from fieldkit.detect.score_map import compute_score_map
from fieldkit.detect.settings import DetectSettings
from fieldkit.evaluate.scores import LINE_TOLERANCE_PX
from fieldkit.synth.drawing import dilate
from fieldkit.synth.noise import Rng
from fieldkit.synth.walls.photos import LabelledPhoto
from fieldkit.training.common.files import guard_model
from fieldkit.training.cracks.examples import EXAMPLE_COUNT, make_examples
from fieldkit.training.cracks.fit import FittedPerceptron, fit_perceptron

# A whole wall has far more chances of a false crack than these pictures have, so sound ones count for more.
_IMPORTANCE = {
    "sound": 10, "cmp-facades": 6, "masonry-dais": 2,
    "glazed": 0.5, "planted": 0.3, "synthetic": 0.3, "classic": 0.2,
}  # fmt: skip
_OWN_IMPORTANCE = ("cmp-facades", "crackseg-walls", "masonry-dais", "uav75")  # even in a sound crop
_CLASSIC_EVERY = 20  # the classic method traces a great deal, so few pictures are enough
_MAX_IGNORED = 0.3


@dataclass(frozen=True)
class LabelledStretches:
    features: Array
    on_crack: Array  # the share of each that lies on a labelled crack, as line F1 counts it
    length_px: Array
    centres: Array


def train_crack_classifier(
    data: Path, marks: Path, pictures: Path, output: Path, seed: int = 0, *, overwrite: bool = False
) -> None:
    """Train on the public sets in ``data``, and on the ``pictures`` that ``marks`` lists."""
    guard = guard_model("crack-classifier", output, None, overwrite)
    rng = np.random.default_rng(seed)
    examples = track(make_examples(data, marks, pictures, rng), "Tracing candidates", EXAMPLE_COUNT)
    model = fit_classifier(_label_examples(examples), rng).to_onnx()
    with guard.drafts() as drafts:
        drafts[output].write_bytes(model.SerializeToString())


def fit_classifier(labelled: Iterable[tuple[str, LabelledStretches | None]], rng: Rng) -> FittedPerceptron:
    """Fit to stretches by their length and their source's importance, and calibrate by length alone."""
    rows = [(source, stretches) for source, stretches in labelled if stretches]
    if not rows:
        raise InputError("No picture shows anything like a crack, so there is nothing to learn from.")
    features, on_crack, length_px, _ = map(
        np.concatenate, zip(*(astuple(row) for _, row in rows), strict=True)
    )
    sources = np.repeat([source for source, _ in rows], [len(row.on_crack) for _, row in rows])
    importance = length_px * [_IMPORTANCE.get(source, 1) for source in sources]
    model, network = fit_perceptron(features, on_crack, importance, rng), sources != "classic"
    return model.calibrate(features[network], on_crack[network], length_px[network])


def label_stretches(photo: LabelledPhoto, detector: Detector) -> LabelledStretches | None:
    """Trace and describe a photo's candidates as detection does, but for those on ignored pixels."""
    picture = RasterReader.of(photo.rgb)
    with reporting_to(None):
        score_map = compute_score_map(picture, detector, None, 1, "")
        stretches = trace_candidates(picture, score_map, detector.settings, 1)
    if not stretches:
        return None
    cracked, ignored = (dilate(photo.mask == label, LINE_TOLERANCE_PX) for label in (Label.CRACK, IGNORE))
    colrow = np.rint(np.concatenate(stretches.paths)[:, :2]).astype(int)
    columns, rows = colrow.clip(0, np.subtract(picture.shape[::-1], 1)).T
    on_crack, unknown = stretches.average(np.dstack([cracked, ignored & ~cracked])[rows, columns] * 1.0).T
    features, known = (
        describe_stretches(stretches, GreyReader(picture), detector.settings),
        unknown < _MAX_IGNORED,
    )
    return LabelledStretches(
        features[known], on_crack[known], stretches.length_px[known], stretches.centres[known]
    )


def weighed_source(source: str, photo: LabelledPhoto) -> str:
    """Return the name under which a picture's importance is listed."""
    return source if source in _OWN_IMPORTANCE or (photo.mask == Label.CRACK).any() else "sound"


def _label_examples(
    examples: Iterable[tuple[str, LabelledPhoto]],
) -> Iterator[tuple[str, LabelledStretches | None]]:
    network, classic = Detector(DetectSettings()), Detector(DetectSettings(method="classic"))
    for index, (source, photo) in enumerate(examples):
        yield weighed_source(source, photo), label_stretches(photo, network)
        if index % _CLASSIC_EVERY == 0:
            yield "classic", label_stretches(photo, classic)
