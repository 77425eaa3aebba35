"""This module finds Dijkstra's minimal paths along the floor of a crack, and across the gaps in one."""

from collections import defaultdict
from itertools import pairwise

import cv2
import networkx as nx
import numpy as np
from scipy.spatial import KDTree
from skimage.graph import MCP_Geometric

from fieldkit.core.arrays import Array
from fieldkit.core.classes import Label
from fieldkit.core.kernels import kernel
from fieldkit.core.raster_reader import GreyReader, RasterReader, bounding_box
from fieldkit.detect import lines
from fieldkit.detect.classic import local_contrast
from fieldkit.detect.score_map import ScoreMap
from fieldkit.detect.settings import DetectSettings
from fieldkit.detect.skeleton import RADIUS, Node, add_track, merge_degree_two_nodes, track_from

_HEADING_PX = 12
_AHEAD = 0.6  # the cosine of the widest turn that a bridge may make
_DETOUR_PX = 12
_REACH = 1.5
_MIN_SUPPORT = 0.45


def refine_centreline(track: Array, greys: GreyReader, minimal_path: bool) -> Array:
    """Return a crack's subpixel centreline, from the ``track`` down the middle of its mask."""
    radius_px = float(np.median(track[:, RADIUS]))
    guide = lines.resample(track[:, :2])
    if not minimal_path or len(guide) < 5:
        return lines.smooth(guide, 1.5)
    # Straightened into a ribbon, the crack is a valley from the first row to the last.
    guide = lines.resample(lines.smooth(guide, 2 + radius_px / 2))
    reach = int(radius_px + 1.5)
    offsets = np.arange(-2 * reach - 2, 2 * reach + 3)
    across = lines.normals(guide)
    depth = _valley_depth(greys.sample(lines.ribbon(guide, across, offsets)))
    route = _valley_floor(depth[:, reach + 2 : -reach - 2], radius_px) + reach + 2
    shift = _valley_centroid(depth, route, reach) + offsets[0]
    line = guide + across * shift[:, None]
    return lines.resample(lines.smooth(line, 1.2 + radius_px / 6))


def _valley_depth(profiles: Array) -> Array:
    """Return how much darker each sample is than the darker of the two banks beside it."""
    known = np.isfinite(profiles)
    filled = cv2.blur(np.where(known, profiles, profiles[known].mean() if known.any() else 0), (1, 3))
    quarter = max(filled.shape[1] // 4, 1)
    banks = np.minimum(filled[:, :quarter].mean(axis=1), filled[:, -quarter:].mean(axis=1))
    return np.maximum(cv2.blur(banks[:, None], (1, 9)) - filled, 0) * known


def _valley_floor(depth: Array, radius_px: float) -> Array:
    """Return the column, in each row, of the cheapest path down ``depth``."""
    soft = cv2.GaussianBlur(depth, (0, 1), 0.5 + radius_px / 5, borderType=cv2.BORDER_REPLICATE)
    typical = max(float(np.median(soft.max(axis=1))), 2.0)
    # Where the valley fades, the middle of the mask is the best guess.
    cost = np.exp(-2 * soft / typical) + 0.15 * np.linspace(-1, 1, depth.shape[1]) ** 2 + 0.05
    return _cheapest_descent(cost)


@kernel("f8[:,::1]")
def _cheapest_descent(cost: Array) -> Array:
    """Each step goes down a row, so one sweep finds what Dijkstra's search would, without its heap."""
    rows, columns = cost.shape
    totals, came_from = cost.copy(), np.zeros((rows, columns), np.int64)
    for row in range(1, rows):
        for column in range(columns):
            best = max(column - 1, 0)
            for above in range(best + 1, min(column + 2, columns)):
                if totals[row - 1, above] < totals[row - 1, best]:
                    best = above
            totals[row, column] += totals[row - 1, best]
            came_from[row, column] = best
    route = np.full(rows, totals[-1].argmin())
    for row in range(rows - 1, 0, -1):
        route[row - 1] = came_from[row, route[row]]
    return route


def _valley_centroid(depth: Array, route: Array, reach: int) -> Array:
    """Return the fractional column in the middle of the valley that ``route`` runs in."""
    columns = route[:, None] + np.arange(-reach, reach + 1)
    near = np.take_along_axis(depth, columns, axis=1)
    weights = np.maximum(near - 0.4 * near[:, reach, None], 0)
    # Only the unbroken run about the route: a dark speck beside the crack is not part of it.
    for side in (weights[:, reach:], weights[:, reach::-1]):
        side *= np.logical_and.accumulate(side > 0, axis=1)
    return ((weights * columns).sum(axis=1) + 0.5 * route) / (weights.sum(axis=1) + 0.5)


def bridge_gaps(
    graph: nx.MultiGraph, score_map: ScoreMap, picture: RasterReader, settings: DetectSettings
) -> None:
    """Join each tip to the next piece ahead of it, if a faint valley or faint scores lead there."""
    edges = list(graph.edges(keys=True, data="track"))
    if len(edges) < 2:
        return
    points = np.concatenate([edge[3] for edge in edges])
    sizes = [len(edge[3]) for edge in edges]
    edge_of, starts = np.repeat(np.arange(len(edges)), sizes), np.cumsum([0, *sizes])
    piece_at = {node: n for n, nodes in enumerate(nx.connected_components(graph)) for node in nodes}
    piece_of = np.repeat([piece_at[edge[0]] for edge in edges], sizes)

    greys, joined = GreyReader(picture.mask_uninspectable()), nx.utils.UnionFind()
    bridges, cuts = [], defaultdict(set)
    for _, tip, target in sorted(_find_gaps(graph, points, piece_at, piece_of, settings.max_gap_px)):
        if joined[piece_at[tip]] == joined[piece_of[target]]:
            continue
        ((_, _, track),) = graph.edges(tip, data="track")
        bridge = _trace_bridge(track_from(tip, track), points[target], score_map, greys, settings.cloth)
        if bridge is not None:
            joined.union(piece_at[tip], piece_of[target])
            bridges.append(bridge)
            cuts[edge_of[target]].add(target - starts[edge_of[target]])
    for index, places in cuts.items():
        first, second, key, track = edges[index]
        graph.remove_edge(first, second, key)
        stops = sorted(places | {0, len(track) - 1})
        for start, stop in pairwise(stops):
            add_track(graph, track[start : stop + 1])
    for bridge in bridges:
        add_track(graph, bridge)
    merge_degree_two_nodes(graph)


def _find_gaps(
    graph: nx.MultiGraph, points: Array, piece_at: dict[Node, int], piece_of: Array, max_gap_px: int
) -> list[tuple[float, Node, int]]:
    """For each tip, return the distance to the point of another piece that it aims at, and that point."""
    tree = KDTree(points[:, :2])
    sizes = np.bincount(piece_of)
    gaps = []
    tips = [node for node, degree in graph.degree if degree == 1 and sizes[piece_at[node]] >= _HEADING_PX]
    for tip in tips:
        near = np.array(tree.query_ball_point(tip, max_gap_px, return_sorted=True))
        near = near[piece_of[near] != piece_at[tip]]
        # No bridge is much longer than what it joins, or any rough wall's specks would chain into cracks.
        reach_px = np.minimum(_REACH * sizes[piece_of[near]], sizes[piece_at[tip]])
        near = near[np.hypot(*(points[near, :2] - tip).T) <= reach_px]
        if not len(near):
            continue
        ((_, _, track),) = graph.edges(tip, data="track")
        heading = tip - track_from(tip, track)[min(_HEADING_PX, len(track) - 1), :2]
        offsets = points[near, :2] - tip
        distances = np.hypot(*offsets.T)
        ahead = offsets @ heading / (distances * np.hypot(*heading))
        best = np.where(ahead > _AHEAD, distances * (2 - ahead), np.inf).argmin()
        if ahead[best] > _AHEAD:
            gaps.append((float(distances[best]), tip, int(near[best])))
    return gaps


def _trace_bridge(
    track: Array, target: Array, score_map: ScoreMap, greys: GreyReader, cloth: bool
) -> Array | None:
    """Return the minimal path from the start of ``track`` to ``target``, if the image supports it."""
    known = track[:_HEADING_PX]
    box = bounding_box(np.vstack([known[:, :2], target[:2]]), _DETOUR_PX)
    grey = greys.read(box)
    seen = np.isfinite(grey)
    scores = score_map.read(Label.CRACK, box)
    if scores is None or not seen.any():
        return None
    radius_px = (np.median(known[:, RADIUS]) + target[RADIUS]) / 2
    depth = local_contrast(np.where(seen, grey, grey[seen].mean()), cloth, int(4 * radius_px) + 7)

    def rowcol(points: Array) -> Array:
        return (points[..., 1::-1] - (box.top, box.left)).astype(int)

    # A valley counts by its depth against the crack's own, above what the wall's texture gives anyway.
    texture = float(np.percentile(depth[seen], 75))
    own = float(np.median(cv2.dilate(depth, np.ones((3, 3)))[tuple(rowcol(known).T)]))
    valley = np.clip((depth - texture) / max(own - texture, 0.05), 0, 1)
    support = np.maximum(valley, np.minimum(scores / 127, 1))
    search = MCP_Geometric(np.where(seen, 1.1 - support, np.inf))
    end = tuple(rowcol(target))
    totals, _ = search.find_costs([tuple(rowcol(track[0]))], [end])
    if not np.isfinite(totals[end]):
        return None
    rows, columns = np.array(search.traceback(end)).T
    in_gap = scores[rows, columns] <= 127
    if in_gap.sum() > 2 and support[rows, columns][in_gap].mean() < _MIN_SUPPORT:
        return None
    radii = np.full(len(rows), radius_px)
    return np.column_stack([columns + box.left, rows + box.top, radii, scores[rows, columns] / 255])
