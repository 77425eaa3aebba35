"""This module words what to do about poor input, which differs for photos and for a scan."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    no_surface: str
    poor_coverage: str
    coarse_pixels: str
    nothing_seen: str  # why a surface is not searched


FOR_PHOTOS = Advice(
    no_surface="Photograph the subject square on, so that it fills the frame",
    poor_coverage="it is seen too obliquely, or has no large face. Photograph it square on",
    coarse_pixels="Fly closer to get finer pixels.",
    nothing_seen="no photo sees it squarely and closely enough",
)
FOR_A_SCAN = Advice(
    no_surface="Check that Z is up and that the unit is the metre",
    poor_coverage="it is scanned too thinly, or has no large face. Scan it from more stations",
    coarse_pixels="The points lie that far apart. Scan the site more finely, or photograph it.",
    nothing_seen="the scan has too few points on it",
)
