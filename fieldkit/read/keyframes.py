"""This module chooses a video's keyframes: the sharpest frames, a steady step of view apart."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.camera import fit_within
from fieldkit.core.messages import warn
from fieldkit.core.progress import step
from fieldkit.core.resources import core_count
from fieldkit.read.video import open_video, time_ms

_MAX_THREADS = 16  # FFmpeg advises against more.
_SHARPNESS_PX, _FLOW_PX = 1920, 160
_SHIFT = 0.2  # of the frame's width or height, in one step. So frames overlap by about 80%
_PARALLAX = 0.045  # of the frame's width, in one step. In an orbit the view changes, and the subject stays
_SAME_VIEW = 0.75  # correlation after the flow is undone. Below it, the video has been cut
_RENEW_PX = 3  # flow is measured from an earlier frame until it is this large, so that errors do not add up
_USUAL_GAP, _WIDEST_GAP = (0.6, 1.3), (0.25, 2.2)  # in steps
_BLURRED = 0.5  # of the sharpness of the best frame within reach
_LEAST_STEPS = 8


@dataclass(frozen=True)
class VideoScan:
    """A scan has one row for each frame of a video."""

    times_ms: Array
    sharpness: Array  # comparable only between frames that show much the same
    travel: Array  # how far the view has changed since the start, in steps
    rotation_deg: int  # by which a player turns the frames anticlockwise


def scan_video(path: Path) -> VideoScan:
    """Decode and measure every frame. Raise ``ValueError`` if none can be decoded."""
    rows, tracker, rotation_deg = [], _MotionTracker(), 0
    try:
        with (
            open_video(path) as (container, stream),
            step(f"Reading {path.name}", stream.frames or None) as advance,
        ):
            decoder = stream.codec_context
            decoder.thread_type, decoder.thread_count = "AUTO", min(core_count(), _MAX_THREADS)
            width, height = fit_within(decoder.width, decoder.height, _SHARPNESS_PX)
            for frame in container.decode(stream):
                grey = frame.to_ndarray(width=width, height=height, format="gray", interpolation="AREA")
                rows.append((time_ms(frame), _sharpness(grey), tracker.advance(grey)))
                rotation_deg = frame.rotation
                advance(1)
    except ValueError:
        if not rows:
            raise
        warn(f"{path} is damaged after {rows[-1][0] / 1000:.1f} s. The rest of it is not used.")
    if not rows:
        raise ValueError("it holds no frames")
    times_ms, sharpness, travel = np.array(rows).T
    return VideoScan(times_ms.astype(int), sharpness, travel, rotation_deg)


def choose_frames(scan: VideoScan) -> list[int]:
    """Return the indices of the chosen frames. A blurred one is taken only to bridge a gap."""
    # A short move is cut finer, so that it still gives enough views.
    travel = scan.travel / np.clip(scan.travel[-1] / _LEAST_STEPS, 0.25, 1)
    chosen: list[int] = []

    def sharpest(low: float, high: float) -> int | None:
        start, end = np.searchsorted(travel, low), np.searchsorted(travel, high, "right")
        return int(start + scan.sharpness[start:end].argmax()) if start < end else None

    last = -_USUAL_GAP[0]
    while (first := np.searchsorted(travel, last + _USUAL_GAP[0])) < len(travel):
        usual = sharpest(travel[first], max(travel[first], last + _USUAL_GAP[1]))
        assert usual is not None
        # A further frame is preferred to a nearer one, which would only put off the choice.
        others = (
            sharpest(last + _USUAL_GAP[1], last + _WIDEST_GAP[1]),
            sharpest(last + _WIDEST_GAP[0], travel[first]),
        )
        sharper = (
            i for i in others if i is not None and scan.sharpness[usual] < _BLURRED * scan.sharpness[i]
        )
        chosen.append(next(sharper, usual))
        last = travel[chosen[-1]]
    # The last frame bridges nothing.
    if len(chosen) > 1 and scan.sharpness[chosen[-1]] < _BLURRED**2 * scan.sharpness[chosen[-2]]:
        chosen.pop()
    return chosen


def _sharpness(grey: Array) -> float:
    """Return the fine detail in the direction that has least, since motion blurs only along itself."""
    centre = grey[2:-2:2, 2:-2:2].astype(np.int16)
    height, width = grey.shape

    def beside(down: int, right: int) -> Array:
        return grey[2 + down : height - 2 + down : 2, 2 + right : width - 2 + right : 2]

    # Pixels two apart are compared, since noise and the codec's blocks dominate the finest detail.
    curvatures = (2 * centre - beside(y, x) - beside(-y, -x) for y, x in ((0, 2), (2, 0), (1, 1), (1, -1)))
    return min(cv2.norm(curvature, cv2.NORM_L2SQR) for curvature in curvatures) / centre.size


class _MotionTracker:
    """This tracker follows a grid of points by optical flow. Shaking on the spot adds no travel."""

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._reference: Array | None = None
        self._grid: Array = np.empty((0, 2))  # where the points started
        self._points: Array = self._grid  # where they are in the reference
        self._steps, self._furthest = 0.0, 0.0

    def advance(self, grey: Array) -> float:
        """Take the next frame, and return the travel so far."""
        flow_size = fit_within(grey.shape[1], grey.shape[0], _FLOW_PX)
        small = cv2.GaussianBlur(cv2.resize(grey, flow_size, interpolation=cv2.INTER_AREA), (0, 0), 1)
        if self._reference is None:
            return self._restart(small, 0)
        flow = self._flow.calc(self._reference, small, None)  # type: ignore[call-overload]
        if self._is_cut(self._reference, small, flow):
            return self._restart(small, self._furthest + 1)
        size = np.array(small.shape[::-1])
        column, row = np.clip(np.rint(self._points), 0, size - 1).astype(int).T
        points = self._points + flow[row, column]
        shift = np.median(moved := points - self._grid, axis=0)
        parallax = np.quantile(np.linalg.norm(moved - shift, axis=1), 0.8) / size.max()
        share = max(np.linalg.norm(shift / size) / _SHIFT, parallax / _PARALLAX)
        self._furthest = max(self._furthest, float(share))
        if self._furthest > 0.5:
            return self._restart(small, min(self._furthest, 1.5))
        if np.abs(points - self._points).max() > _RENEW_PX:
            self._reference, self._points = small, points
        return self._steps + self._furthest

    def _restart(self, small: Array, steps: float) -> float:
        shares = np.linspace(0.15, 0.85, 9)
        self._grid = np.dstack(np.meshgrid(shares, shares)).reshape(-1, 2) * small.shape[::-1]
        self._reference, self._points = small, self._grid
        self._steps, self._furthest = self._steps + steps, 0
        return self._steps

    @staticmethod
    def _is_cut(reference: Array, small: Array, flow: Array) -> bool:
        pixels = np.dstack(np.meshgrid(*map(np.arange, small.shape[::-1]))).astype(np.float32)
        undone = cv2.remap(small, pixels + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        is_blank = max(reference.std(), small.std()) < 3
        return not is_blank and cv2.matchTemplate(undone, reference, cv2.TM_CCOEFF_NORMED)[0, 0] < _SAME_VIEW
