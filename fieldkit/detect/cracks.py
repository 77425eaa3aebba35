"""This module turns crack scores into cracks, each of which is a graph of measured branches."""

from dataclasses import dataclass
from functools import partial

import networkx as nx
import numpy as np
from shapely import LineString, MultiLineString

from fieldkit.core.arrays import Array
from fieldkit.core.classes import Label
from fieldkit.core.findings import Finding
from fieldkit.core.raster_reader import GreyReader, RasterReader
from fieldkit.core.tasks import run_tasks
from fieldkit.detect import lines
from fieldkit.detect.candidates import mean_probability, select_cracks, trace_candidates
from fieldkit.detect.crack_classifier import shipped_classifier
from fieldkit.detect.crack_features import describe_stretches
from fieldkit.detect.line_context import LineContext
from fieldkit.detect.paths import refine_centreline
from fieldkit.detect.score_map import ScoreMap
from fieldkit.detect.settings import DetectSettings
from fieldkit.detect.skeleton import RADIUS, node_at
from fieldkit.detect.widths import measure_profile, overall_width

_SIMPLIFY_PX = 0.1
_JOINT_LENGTHS = 3  # of the shortest crack, since a pit in a stone looks like a short open joint


@dataclass(frozen=True)
class CrackGraph:
    """The nodes of ``graph`` are tips and forks. Each edge has its ``line`` (N x 2), ``length_px``,
    ``direction_deg`` (anticlockwise from the horizontal, under 180) and ``track``.
    Only a crack has a width ``profile``."""

    graph: nx.MultiGraph
    finding: Finding


def find_cracks(
    picture: RasterReader,
    score_map: ScoreMap,
    settings: DetectSettings,
    gsd_m: float | None,
    workers: int | None,
    context: LineContext | None = None,
) -> list[CrackGraph]:
    """Return the cracks, and with a ``context`` the open joints. Confidence is the mean probability."""
    if not any(label.is_line for label in settings.labels):
        return []
    if not (stretches := trace_candidates(picture, score_map, settings, workers)):
        return []
    greys = GreyReader(picture)
    probabilities = shipped_classifier().probabilities(describe_stretches(stretches, greys, settings))
    by_label = {Label.CRACK: probabilities}
    if context:
        by_label = context.weigh(stretches, probabilities, Label.OPEN_JOINT in settings.labels)
    found: list[CrackGraph] = []
    for label in filter(settings.labels.__contains__, by_label):
        shortest_px = settings.shortest_crack_px(gsd_m) * (_JOINT_LENGTHS if label == Label.OPEN_JOINT else 1)
        pieces = select_cracks(stretches, by_label[label], settings.min_crack_confidence, shortest_px)
        task = partial(_measure_crack, label, greys, settings.minimal_paths)
        found += run_tasks(task, pieces, "Measuring cracks", workers)
    return found


def _measure_crack(label: Label, greys: GreyReader, minimal_paths: bool, tracks: list[Array]) -> CrackGraph:
    graph, centrelines = nx.MultiGraph(), _refine_centrelines(tracks, greys, minimal_paths)
    for track, line in zip(tracks, centrelines, strict=True):
        across, down = line[-1] - line[0]
        radius_px = float(np.median(track[:, RADIUS]))
        graph.add_edge(
            node_at(line[0]),
            node_at(line[-1]),
            track=track,
            line=line,
            length_px=lines.length(line),
            direction_deg=float(np.degrees(np.arctan2(-down, across)) % 180),
            profile=measure_profile(line, radius_px, greys) if label == Label.CRACK else None,
        )
    profiles = [profile for _, _, profile in graph.edges(data="profile") if profile]
    parts = (LineString(line).simplify(_SIMPLIFY_PX) for line in centrelines)
    geometry = MultiLineString([part for part in parts if part.length])  # a tiny loop shrinks to a point
    width = overall_width(profiles) if label == Label.CRACK else None
    return CrackGraph(graph, Finding(label, geometry, mean_probability(tracks), width))


def _refine_centrelines(tracks: list[Array], greys: GreyReader, minimal_paths: bool) -> list[Array]:
    """Return each track's centreline. Tracks that met at a fork still meet."""
    centrelines = [refine_centreline(track, greys, minimal_paths) for track in tracks]
    ends: dict[tuple[float, float], list[Array]] = {}
    for track, line in zip(tracks, centrelines, strict=True):
        for end in (0, -1):
            ends.setdefault(node_at(track[end]), []).append(line[end])
    for meeting in ends.values():
        fork = np.mean(meeting, axis=0)
        for vertex in meeting:
            vertex[:] = fork
    return centrelines
