"""This module paints a main wall: its finish, its ornament, its defects and the survey targets."""

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from fieldkit.core.arrays import Array
from fieldkit.core.masks import dilate_disk
from fieldkit.synth.site import materials
from fieldkit.synth.site.building import frieze_bounds
from fieldkit.synth.site.canvas import TexelGrid, blend, shade
from fieldkit.synth.site.damage import CrackShape, PeelingShape, crack_shapes, peeling_shapes
from fieldkit.synth.site.scene import Place, Scene, Side

MARGIN_M = 0.05  # room round a defect for its lip and its dirt
TARGET_M = 0.2


def wall_texture(scene: Scene, side: Side, canvas: TexelGrid) -> Array:
    wall = scene.walls[side]
    if wall.finish == "brick":
        texture = materials.brickwork(canvas, wall.colour, true_bond=bool(wall.hollows))
    else:
        texture = (materials.plaster if wall.finish == "plaster" else materials.limewash)(canvas, wall.colour)
    if wall.frieze:
        where, _, part = canvas.window(frieze_bounds(scene, side))
        texture[where] = materials.frieze(part, wall.frieze)
    for panel in wall.tile_panels:
        where, _, part = canvas.window(panel.bounds)
        texture[where] = materials.glazed_tiles(part)
    for patch in peeling_shapes(scene, side):
        _paint_peeling(texture, canvas, patch)
    for crack in crack_shapes(scene, side):
        paint_crack(texture, canvas, crack)
    for centre in wall.targets:
        paint_target(texture, canvas, centre)
    return texture


def target_square(centre: Place) -> shapely.Polygon:
    return shapely.Point(centre).buffer(TARGET_M / 2, cap_style="square")


def paint_target(texture: Array, canvas: TexelGrid, centre: Place) -> None:
    """Paint a 2 x 2 chequer, black at top left. Its edges are anti-aliased, so its centre is exact."""
    where, corner, part = canvas.window(target_square(centre).buffer(MARGIN_M).bounds)
    x, y = part.u + corner[0] - centre[0], part.v + corner[1] - centre[1]
    white = part.coverage(x) * part.coverage(y) + part.coverage(-x) * part.coverage(-y)
    chequer = blend(part.fill((30, 30, 30)), (208, 208, 208), white)
    inside = part.coverage(TARGET_M / 2 - np.abs(x)) * part.coverage(TARGET_M / 2 - np.abs(y))
    texture[where] = blend(texture[where], chequer, inside)


def paint_crack(texture: Array, canvas: TexelGrid, crack: CrackShape) -> None:
    lines = shapely.MultiLineString(crack.lines_uv)
    where, corner, part = canvas.window(lines.buffer(MARGIN_M).bounds)
    distance_m = _distance_m(part, lines, corner)
    tips = shapely.MultiPoint([crack.lines_uv[0][0], *(line[-1] for line in crack.lines_uv)])
    taper = 0.55 + 0.45 * _distance_m(part, tips, corner) / MARGIN_M
    half_width_m = crack.width_mm / 2000 * taper * (1 + 0.18 * part.noise(0.06, 0.008)).clip(0.55, 1.45)
    dirt = (1 - distance_m / MARGIN_M) ** 3 * (0.04 + 0.04 * part.noise(0.1, 0.01))
    inside = shade(part.fill((40, 33, 28)), (1 + 0.4 * part.noise(0.03)).clip(0.2))
    texture[where] = blend(shade(texture[where], 1 - dirt), inside, part.coverage(half_width_m - distance_m))


def _paint_peeling(texture: Array, canvas: TexelGrid, patch: PeelingShape) -> None:
    where, corner, part = canvas.window(patch.outline_uv.buffer(MARGIN_M).bounds)
    inside = shapely.contains_xy(patch.outline_uv, part.u + corner[0], part.v + corner[1])
    depth_m = _distance_m(part, patch.outline_uv.exterior, corner) * np.where(inside, 1, -1)
    beneath = materials.rough_render(part)
    if patch.beneath == "brick":
        # The coarse coat clings on near the edge, and in smears over the bricks.
        from_edge_m = cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, 5) * part.texel_m
        bare = part.coverage(from_edge_m - 0.05 + 0.022 * part.noise(0.12, 0.01, 0.65))
        bricks = shade(materials.brickwork(part, (158, 92, 66)), 1 + 0.18 * part.noise(0.04))
        beneath = blend(beneath, bricks, bare * (0.85 + 0.15 * part.noise(0.08)))
        beneath = shade(beneath, 1 - 0.35 * _lip_shadow(part, bare, 0.005))
    lost = part.coverage(depth_m)
    shadow = _lip_shadow(part, lost, 0.008) * (0.6 + 0.15 * part.noise(0.08, 0.02)).clip(0, 0.85)
    beneath = shade(beneath, 1 - shadow)
    broken_edge = part.coverage(depth_m + 0.004 + 0.003 * part.noise(0.06, 0.01))
    texture[where] = blend(blend(texture[where], (228, 222, 208), 0.7 * broken_edge), beneath, lost)


def _lip_shadow(canvas: TexelGrid, hollow: Array, drop_m: float) -> Array:
    """Return the shadow of a hollow's rim, which lies mostly under its top edge and a little all round."""
    texels = drop_m / canvas.texel_m
    rim = cv2.warpAffine(1 - hollow, np.array([[1, 0, -0.3 * texels], [0, 1, -texels]]), canvas.shape[::-1])
    return hollow * cv2.GaussianBlur(rim, (0, 0), 0.5 * texels)


def _distance_m(canvas: TexelGrid, shape: shapely.Geometry, corner: Array) -> Array:
    """Return the distance from each texel to a shape of lines or points, up to the margin."""
    points = shapely.get_coordinates(shapely.segmentize(shape, 0.001)) - corner
    # Most texels are plainly beyond the margin, and are spared the search.
    touched = np.zeros(canvas.shape, bool)
    columns, rows = (points / canvas.texel_m).astype(int).clip(0, np.subtract(canvas.shape[::-1], 1)).T
    touched[rows, columns] = True
    near = dilate_disk(touched, 1.05 * MARGIN_M / canvas.texel_m + 1)
    centres = np.stack(np.broadcast_arrays(canvas.u, canvas.v), axis=-1)
    distance_m = np.full(canvas.shape, MARGIN_M)
    distance_m[near] = KDTree(points, leafsize=32).query(centres[near], distance_upper_bound=MARGIN_M)[0]
    return distance_m.clip(max=MARGIN_M)
