"""This module rasterises flat convex quads: it finds the one that each ray meets, and samples its texture.

A ray is (x, y, 1) in the camera's frame. A quad's edges and its inverse depth are all linear in the
ray, so quads that reach behind the camera need no clipping.
"""

import math

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.kernels import kernel
from fieldkit.synth.site.cameras import GimbalPose

MIP_LEVELS = 7
_RED, _GREEN, _BLUE = np.arange(3, dtype=np.uint64)  # numba would compile a kernel anew for each plain int.


def depth_planes(quads: Array, pose: GimbalPose) -> Array:
    """Return for each quad the vector whose product with a ray is the inverse depth at which they meet."""
    normals = np.cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1])
    return normals @ pose.rotation.T / np.einsum("ij,ij->i", normals, quads[:, 0] - pose.centre)[:, None]


def rasterise(quads: Array, pose: GimbalPose, focal_px: float, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Return the nearest quad and its inverse depth at each pixel of a pinhole camera, or 0 for none."""
    rows, columns = shape
    corners = ((quads - pose.centre).reshape(-1, 3) @ pose.rotation.T).reshape(-1, 4, 3)
    edges = np.cross(corners, np.roll(corners, -1, axis=1))
    edges *= np.sign(np.einsum("ij,ij->i", edges[:, 0], corners[:, 2]))[:, None, None]
    from_pixel = np.array([[1, 0, (1 - columns) / 2], [0, 1, (1 - rows) / 2], [0, 0, focal_px]]) / focal_px
    lines = np.concatenate([edges, depth_planes(quads, pose)[:, None]], axis=1).reshape(-1, 3) @ from_pixel
    # A corner behind the camera stretches the quad to the top or bottom of the picture, or to both.
    ahead = corners[..., 2] > 1e-6
    row = focal_px * corners[..., 1] / np.where(ahead, corners[..., 2], 1) + (rows - 1) / 2
    first = np.where(ahead.all(axis=1), np.ceil(row.min(axis=1)), 0)
    stop = np.where(ahead.all(axis=1), np.floor(row.max(axis=1)) + 1, rows * ahead.any(axis=1))
    spans = np.column_stack([first, stop]).clip(0, rows).astype(np.int64)
    nearest, inverse_depth = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    _fill(lines.reshape(-1, 5, 3), spans, nearest, inverse_depth)
    return nearest, inverse_depth


@kernel("f8[:,:,::1], i8[:,::1], i4[:,::1], f4[:,::1]", error_model="numpy")
def _fill(lines: Array, spans: Array, nearest: Array, inverse_depth: Array) -> None:
    for quad in range(lines.shape[0]):
        for row in range(spans[quad, 0], spans[quad, 1]):
            left, right = 0.0, nearest.shape[1] - 1.0
            for edge in range(4):
                slope, level = lines[quad, edge, 0], lines[quad, edge, 1] * row + lines[quad, edge, 2]
                if slope > 0:
                    left = max(left, -level / slope)
                elif slope < 0:
                    right = min(right, -level / slope)
                elif level < 0:
                    right = -1.0
            if left > right:
                continue
            slope, level = lines[quad, 4, 0], lines[quad, 4, 1] * row + lines[quad, 4, 2]
            depths, quads = inverse_depth[row], nearest[row]
            for column in range(np.uint32(math.ceil(left)), np.uint32(right + 1)):
                # With no branch, the compiler takes several columns at once.
                here, before = np.float32(slope * np.int32(column) + level), depths[column]
                quads[column] = np.int32(quad) if here > before else quads[column]
                depths[column] = here if here > before else before


@kernel(
    "f4[:,:,::1], f8, i4[:,::1], f8[:,:,::1], i8[:,:,::1], u2[:,::1], f4[:,:,::1]",
    error_model="numpy",
    fastmath=True,
)
def sample_textures(
    rays: Array, focal_px: float, nearest: Array, warps: Array, mips: Array, texels: Array, picture: Array
) -> None:
    """Write into ``picture`` the mean texture under each pixel.

    ``nearest`` is a pinhole view at twice the focal length, so that a pixel on an edge blends four
    samples. ``warps`` takes a ray to a quad's texture coordinates (0 to 1), and ``mips`` holds the
    offset in ``texels``, the width and the height of each level of each quad's texture.
    """
    for row in range(rays.shape[0]):
        for column in range(rays.shape[1]):
            x, y = rays[row, column, 0], rays[row, column, 1]
            i = int(2 * focal_px * y + (nearest.shape[0] - 1) / 2)
            j = int(2 * focal_px * x + (nearest.shape[1] - 1) / 2)
            uniform = nearest[i, j] == nearest[i, j + 1] == nearest[i + 1, j] == nearest[i + 1, j + 1]
            samples = 1 if uniform else 4
            red = green = blue = 0.0
            for sample in range(samples):
                q = nearest[i + (sample >> 1), j + (sample & 1)]
                depth = 1 / (warps[q, 2, 0] * x + warps[q, 2, 1] * y + warps[q, 2, 2])
                u = (warps[q, 0, 0] * x + warps[q, 0, 1] * y + warps[q, 0, 2]) * depth
                v = (warps[q, 1, 0] * x + warps[q, 1, 1] * y + warps[q, 1, 2]) * depth
                # The pixel's footprint on the texture is spanned by (ux, vx) and (uy, vy).
                step = depth / focal_px
                ux = (warps[q, 0, 0] - u * warps[q, 2, 0]) * step
                vx = (warps[q, 1, 0] - v * warps[q, 2, 0]) * step
                uy = (warps[q, 0, 1] - u * warps[q, 2, 1]) * step
                vy = (warps[q, 1, 1] - v * warps[q, 2, 1]) * step
                across = (ux * mips[q, 0, 1]) ** 2 + (vx * mips[q, 0, 2]) ** 2
                down = (uy * mips[q, 0, 1]) ** 2 + (vy * mips[q, 0, 2]) ** 2
                if down > across:
                    ux, vx, across, down = uy, vy, down, across
                # The short side picks the level, and up to four taps cover the long side.
                level = 0
                while level < MIP_LEVELS - 1 and (down > 3.6 or across > 36):
                    level, across, down = level + 1, across / 4, down / 4
                taps = 1 + (across > 3.0) + (across > 9) + (across > 20)
                offset, width, height = mips[q, level, 0], mips[q, level, 1], mips[q, level, 2]
                share = 1 / taps
                weight = share if uniform else share / 4
                for tap in range(taps):
                    along = (tap + 0.5) * share - 0.5
                    s = min(max((u + along * ux) * width - 0.5, 0.0), width - 1.001)
                    t = min(max((v + along * vx) * height - 0.5, 0.0), height - 1.001)
                    low = np.uint64(offset + int(t) * width + int(s))
                    high = low + np.uint64(width)
                    s, t = s - int(s), (t - int(t)) * weight
                    shares = (1 - s) * (weight - t), s * (weight - t), (1 - s) * t, s * t
                    red += _bilinear(texels, low, high, _RED, shares)
                    green += _bilinear(texels, low, high, _GREEN, shares)
                    blue += _bilinear(texels, low, high, _BLUE, shares)
            picture[row, column, 0], picture[row, column, 1], picture[row, column, 2] = red, green, blue


@kernel(fastmath=True)
def _bilinear(
    texels: Array, low: np.uint64, high: np.uint64, band: np.uint64, shares: tuple[float, ...]
) -> float:
    """Return the weighted sum of the texels at ``low`` and ``high`` and of those to their right."""
    (a, b, c, d), one = shares, np.uint64(1)
    lower = a * texels[low, band] + b * texels[low + one, band]
    return lower + c * texels[high, band] + d * texels[high + one, band]
