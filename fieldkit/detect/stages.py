"""This module runs the stages of detection in order, for ``inspect``, ``segment`` and ``evaluate`` alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shapely import Polygon

from fieldkit.core.cache import cached
from fieldkit.core.errors import InputError
from fieldkit.core.findings import Finding, ViewSource
from fieldkit.core.messages import warn
from fieldkit.core.raster_reader import RasterReader
from fieldkit.detect.area_head import AreaHead
from fieldkit.detect.crack_classifier import shipped_classifier
from fieldkit.detect.crack_head import shipped_crack_head
from fieldkit.detect.detector import Detector
from fieldkit.detect.find import Detection, detect, find_defects
from fieldkit.detect.head_file import is_head_file, read_head
from fieldkit.detect.lost_bricks import add_lost_bricks
from fieldkit.detect.settings import DetectSettings
from fieldkit.features.encoder import load_encoder, weights_path
from fieldkit.ortho.legibility import Legibility, assess_file_legibility
from fieldkit.read.images import ImageFile
from fieldkit.tilework.findings import add_lost_tiles
from fieldkit.tilework.gaps import find_gaps_in_file
from fieldkit.tilework.network import TileNetwork
from fieldkit.tilework.search import find_panels_in_file
from fieldkit.tilework.settings import TileSettings
from fieldkit.tilework.tile_head import shipped_tile_head
from fieldkit.tilework.tile_map import shipped_tile_map


class DetectionModels:
    """This object loads and checks every model that detection needs, once. Threads may share it."""

    def __init__(
        self, settings: DetectSettings, model: Path | None = None, tiles: TileSettings | None = None
    ) -> None:
        self.detector = _load_detector(settings, model)
        self.head = self.detector.head
        self.encoder = self.detector.encoder if self.head else None
        self.tiles = tiles or TileSettings()
        self.tile_network = TileNetwork(self.tiles.model) if self.tiles.enabled else None

    @property
    def hashes(self) -> dict[str, str]:
        """Return the sha256 of each model in use, by its role."""
        segmenter, denoiser = self.detector.scorer.network, self.detector.denoiser
        models: dict[str, Any] = {"segmenter": segmenter, "denoiser": denoiser, "tiles": self.tile_network}
        models |= {"encoder": self.encoder, "area_head": self.head, "crack_classifier": shipped_classifier()}
        models["crack_head"] = self.head and shipped_crack_head()
        if self.tile_network:
            models |= {"tile_map": shipped_tile_map(), "tile_head": self.encoder and shipped_tile_head()}
        return {role: model.sha256 for role, model in models.items() if model}


def _load_detector(settings: DetectSettings, model: Path | None) -> Detector:
    uses_head = settings.encoder and settings.method == "network"
    if model is None:
        return _with_shipped_head(settings) if uses_head else Detector(settings)
    if not is_head_file(model):
        # A user's own segmenter knows their site better than the shipped head does, so it works alone.
        return Detector(settings, model)
    if not uses_head:
        raise InputError(
            f"{model} needs the encoder, which the classic method or 'encoder = false' turns off. "
            "Leave out one or the other."
        )
    return Detector(settings, head=read_head(model), encoder=load_encoder())


def _with_shipped_head(settings: DetectSettings) -> Detector:
    if weights_path().exists():
        return Detector(settings, head=AreaHead(), encoder=load_encoder())
    warn(
        "The encoder is not installed, so biological growth and open joints are not searched for, and much "
        "other decay is missed. Run 'fieldkit setup', and then this command again."
    )
    return Detector(settings)


@dataclass
class DetectionResult:
    findings: list[Finding]
    standing_tiles: int = 0
    legibility: Legibility | None = None  # only for a surveyed surface
    detection: Detection | None = None  # only for a lone image, whose mask is drawn from it


def run_detection(
    image: Path,
    models: DetectionModels,
    gsd_m: float | None,
    views: ViewSource | None = None,
    hollows_px: Sequence[Polygon] = (),
    *,
    is_plan: bool = False,
    workers: int | None = None,
    description: str = "Finding defects",
) -> DetectionResult:
    """Run the segmenter, add lost bricks and lost tiles, and drop findings in illegible regions.

    A surveyed surface has ``views``, in which its findings are confirmed, and the ``hollows_px`` of its
    relief. Only such a surface loses illegible findings, since a mask cannot say "not inspected".
    """
    detector = models.detector.narrow(gsd_m, is_plan)
    if views:  # The cache cannot hold a score map, so this step returns only the findings.
        found = cached(find_defects, image, detector, gsd_m, views, workers=workers, description=description)
        result = DetectionResult(found)
    else:
        with ImageFile(image) as file:
            detection = detect(RasterReader(file.shape, file.read), detector, gsd_m, workers, description)
        result = DetectionResult(detection.findings, detection=detection)
    result.findings = add_lost_bricks(image, hollows_px, result.findings, detector)
    if (network := models.tile_network) and not detector.settings.too_coarse(gsd_m):
        panels = cached(find_panels_in_file, image, models.tiles, views, network=network, workers=workers)
        threshold = models.tiles.threshold
        gaps = cached(
            find_gaps_in_file,
            image,
            panels,
            result.findings,
            threshold,
            models.encoder,
            gsd_m,
            views,
            workers=workers,
        )
        with ImageFile(image) as file:
            result.findings = add_lost_tiles(result.findings, panels, file.shape, gaps.findings)
        result.standing_tiles = sum(panel.standing for panel in panels) + gaps.standing
    if views:
        result.legibility = cached(assess_file_legibility, image, gsd_m, workers=workers)
        result.findings = result.legibility.filter_findings(result.findings)
    return result
