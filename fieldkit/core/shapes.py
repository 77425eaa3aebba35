"""This module defines the developable shapes, which unroll without stretching: planes, cones and prisms.

On each, ``u`` runs to the right as seen from outside, ``v`` up, and ``w`` out towards the viewer.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from fieldkit.core.affine import transform_points
from fieldkit.core.arrays import Array


@dataclass(frozen=True)
class Plane:
    origin_local: Array
    axes: Array  # rows are the directions of u, v and w

    @classmethod
    def facing(cls, normal: Array, origin_local: Array) -> "Plane":
        """Return the plane through a point, with ``u`` level. ``normal`` must not point straight up."""
        normal = normal / np.linalg.norm(normal)
        right = np.cross((0, 0, 1), normal)
        right /= np.linalg.norm(right)
        return cls(origin_local, np.array([right, np.cross(normal, right), normal]))

    def to_uvw(self, xyz_local: Array) -> Array:
        return transform_points(xyz_local, self.axes, -self.axes @ self.origin_local)

    def to_local(self, uvw: Array) -> Array:
        return transform_points(uvw, self.axes.T, self.origin_local)

    def outward(self, uv: Array) -> Array:
        """Return the direction of ``w`` at each position."""
        return np.broadcast_to(self.axes[2].astype(np.float32), (*uv.shape[:-1], 3))

    def describe(self, origin_site: Array) -> dict[str, Any]:
        origin = self.origin_local + origin_site
        return {"shape": "plane", "origin": origin.tolist(), "axes": self.axes.tolist()}


@dataclass(frozen=True)
class Round:
    """A round shape is a cylinder or a cone, cut open on the side opposite its middle and laid flat.

    A cone unrolls into a fan. Its generator through u = 0 stays upright.
    """

    origin_local: Array  # on the axis, level with v = 0
    axes: Array  # rows: u and w as they would be at the middle of a cylinder, and between them the axis
    radius: float  # at the origin
    taper: float  # the angle, in radians, by which the side leans in towards the axis as v rises
    convex: bool  # false for an apse or a vault, which is seen from within

    @property
    def _side(self) -> int:
        return 1 if self.convex else -1

    @property
    def _fan(self) -> float:
        """Return the curvature, on the sheet, of the circle at v = 0."""
        return math.sin(self.taper) / self.radius

    def to_uvw(self, xyz_local: Array) -> Array:
        across, along, out = np.moveaxis(Plane(self.origin_local, self.axes).to_uvw(xyz_local), -1, 0)
        arc, beyond = self.radius * np.arctan2(across, self._side * out), np.hypot(across, out) - self.radius
        sine, cosine = math.sin(self.taper), math.cos(self.taper)
        slant, w = along * cosine - beyond * sine, self._side * (along * sine + beyond * cosine)
        if not self.taper:
            return np.stack([arc, slant, w], axis=-1)
        to_apex, turn = 1 / self._fan - slant, self._fan * arc
        return np.stack([to_apex * np.sin(turn), 1 / self._fan - to_apex * np.cos(turn), w], axis=-1)

    def to_local(self, uvw: Array) -> Array:
        u, v, w = np.moveaxis(uvw, -1, 0)
        arc, slant, fan = u, v, self._fan
        if self.taper:
            arc, slant = np.arctan2(fan * u, 1 - fan * v) / fan, (1 - np.hypot(fan * u, 1 - fan * v)) / fan
        sine, cosine = math.sin(self.taper), math.cos(self.taper)
        radius, angle = self.radius - slant * sine + self._side * w * cosine, arc / self.radius
        along = slant * cosine + self._side * w * sine
        about_axis = np.stack([radius * np.sin(angle), along, self._side * radius * np.cos(angle)], axis=-1)
        return Plane(self.origin_local, self.axes).to_local(about_axis)

    def outward(self, uv: Array) -> Array:
        uvw = np.zeros((*uv.shape[:-1], 3), np.float32)
        uvw[..., :2] = uv
        return self.to_local(uvw + np.array([0, 0, 1], np.float32)) - self.to_local(uvw)

    def describe(self, origin_site: Array) -> dict[str, Any]:
        round_part = {"radius": self.radius, "taper_deg": math.degrees(self.taper), "convex": self.convex}
        return Plane(self.origin_local, self.axes).describe(origin_site) | {"shape": "round"} | round_part


@dataclass(frozen=True)
class Prism:
    """A prism lays the upright facets of a polygonal tower side by side, each square-on and true to scale."""

    origin_local: Array  # level with v = 0
    corners: Array  # east and north of the origin, from left to right. The first is at u = 0

    @cached_property
    def _corner_u(self) -> Array:
        return np.append(0, np.cumsum(np.linalg.norm(np.diff(self.corners, axis=0), axis=1)))

    @cached_property
    def _rights(self) -> Array:
        return np.diff(self.corners, axis=0) / np.diff(self._corner_u)[:, None]

    @property
    def axes(self) -> Array:
        """Return the axes of the middle facet."""
        east, north = self._rights[len(self._rights) // 2]
        return np.array([(east, north, 0), (0, 0, 1), (north, -east, 0)])

    @property
    def girth(self) -> float:
        return float(self._corner_u[-1])

    def to_uvw(self, xyz_local: Array) -> Array:
        east, north, up = np.moveaxis(xyz_local - self.origin_local.astype(xyz_local.dtype), -1, 0)
        uvw, nearest = np.stack([up] * 3, axis=-1), np.full(up.shape, np.inf)
        corners = self.corners.tolist()
        for facet, (dx, dy) in enumerate(self._rights.tolist()):
            x, y = corners[facet]
            along, out = (east - x) * dx + (north - y) * dy, (east - x) * dy - (north - y) * dx
            start, end = self._corner_u[facet : facet + 2].tolist()
            within = np.clip(along, 0, end - start)
            distance = np.hypot(along - within, out)
            # Only the two outer facets run on past their ends.
            beyond = ((along < 0) & (facet == 0)) | ((along > within) & (facet == len(self._rights) - 1))
            nearer = distance < nearest
            uvw[..., 0] = np.where(nearer, start + np.where(beyond, along, within), uvw[..., 0])
            uvw[..., 2] = np.where(nearer, np.where(beyond, out, np.copysign(distance, out)), uvw[..., 2])
            nearest = np.minimum(nearest, distance)
        return uvw

    def to_local(self, uvw: Array) -> Array:
        facet = self._facet(uvw[..., 0])
        starts = self.origin_local[:2] + self.corners[:-1] - self._corner_u[:-1, None] * self._rights
        u, v, w = np.moveaxis(uvw, -1, 0)
        east, north, dx, dy = (
            values.astype(uvw.dtype).take(facet) for values in (*starts.T, *self._rights.T)
        )
        up = v + float(self.origin_local[2])
        return np.stack([east + u * dx + w * dy, north + u * dy - w * dx, up], axis=-1)

    def outward(self, uv: Array) -> Array:
        return self._normals.astype(np.float32)[self._facet(uv[..., 0])]

    def describe(self, origin_site: Array) -> dict[str, Any]:
        plane = Plane(self.origin_local, self.axes).describe(origin_site)
        return plane | {"shape": "prism", "corners": self.corners.tolist()}

    @cached_property
    def _normals(self) -> Array:
        return np.column_stack([self._rights[:, 1], -self._rights[:, 0], np.zeros(len(self._rights))])

    def _facet(self, u: Array) -> Array:
        return np.searchsorted(self._corner_u[1:-1], u)


Shape: TypeAlias = Plane | Round | Prism


def parse_shape(description: Mapping[str, Any]) -> Shape:
    """Return the shape that ``describe`` gave this description of, in site coordinates."""
    origin, axes = np.array(description["origin"], float), np.array(description["axes"], float)
    if description["shape"] == "round":
        taper = math.radians(description["taper_deg"])
        return Round(origin, axes, description["radius"], taper, description["convex"])
    if description["shape"] == "prism":
        return Prism(origin, np.array(description["corners"], float))
    return Plane(origin, axes)
