"""Tiled walls to score on. They share no code with the training walls, and several layouts are new."""

from dataclasses import dataclass

import cv2
import numpy as np

# The motif at each row and column. Training saw only checks, diagonals of up to 4, and blocks of up to 3 x 3.
REPEATS = {
    "single": lambda row, column, last: 0,
    "check": lambda row, column, last: (row + column) % 2,
    "knight": lambda row, column, last: (2 * row + column) % 5,
    "block 2x4": lambda row, column, last: row % 2 * 4 + column % 4,
    "bands": lambda row, column, last: row % 3 * 2 + column % 2 * (row % 3 > 0),
    "bordered": lambda row, column, last: (
        2 if min(row, column, last[0] - row, last[1] - column) == 0 else (row + column) % 2
    ),
}
LAYOUTS = (*REPEATS, "random", "unique", "picture")
BEDS = ("flat", "noisy", "shadowed", "combed", "mottled")
_BED_COLOURS = ((128, 128, 128), (120, 95, 72), (42, 38, 35), (150, 140, 125), (92, 80, 70), (176, 170, 160))
_JOINT_COLOURS = ((215, 210, 200), (170, 165, 155), (60, 55, 50), (115, 100, 88), (240, 238, 232))


@dataclass(frozen=True)
class Wall:
    rgb: np.ndarray
    whole: np.ndarray  # the same wall before its losses
    places: np.ndarray  # for each pixel, the number of the tile whose face it shows, or -1
    motifs: np.ndarray  # for each tile
    lost: np.ndarray  # the numbers of the lost tiles
    layout: str
    about: str
    pitch_xy: np.ndarray


def wall(seed, art, sizes_px=(24, 300)):
    rng = np.random.default_rng(seed)
    height = round(np.exp(rng.uniform(*np.log(sizes_px))))
    width = round(height * rng.choice([1, 1, 1, 1.5, 2, 0.7 if height > 35 else 1.3]))
    joint = max(round(min(height, width) * np.exp(rng.uniform(np.log(0.015), np.log(0.13)))), 1)
    layout, bed = LAYOUTS[seed % len(LAYOUTS)], BEDS[seed % len(BEDS)]
    rows, columns = (int(np.clip(rng.uniform(500, 1100) / side, 5, 14)) for side in (height, width))
    columns += 3 * (layout in ("knight", "block 2x4") and columns < 8)
    shift = 0 if layout == "bordered" else rng.choice([0, 0, 0, 0.5, 0.5, 0.25])
    margin = int(rng.choice([0, 0, joint, rng.uniform(0.3, 1.5) * height]))
    pitch = np.array([height, width]) + joint
    shape = (rows, columns) * pitch - joint
    clay, has_plain = rng.random() < 0.35, layout in ("knight", "bands", "random") and rng.random() < 0.4

    picture = _piece(rng, art, shape + pitch) if layout == "picture" else None
    faces, motifs, boxes = {}, [], []
    whole = np.full((*shape, 3), _JOINT_COLOURS[rng.integers(5)], np.float32)
    places = np.full(shape, -1, np.float32)
    for row, column in np.ndindex(rows, columns + (shift > 0)):
        top, left = row * pitch[0], column * pitch[1] - int(row % 2 * shift * pitch[1])
        box = np.s_[top : top + height, max(left, 0) : left + width]
        motif = rng.integers(5) if layout == "random" else len(motifs)
        motif = REPEATS[layout](row, column, (rows - 1, columns - 1)) if layout in REPEATS else motif
        if motif not in faces:
            face = _piece(rng, art, (height, width)) if picture is None else picture[top:, max(left, 0) :]
            face = face[:height, :width]
            if has_plain and motif == 2:
                face = np.full_like(face, ((232, 228, 214), (50, 90, 150), (200, 160, 70))[seed // 9 % 3])
            faces[motif] = _in_clay(face) if clay else face
        if room := whole[box].shape[1]:
            whole[box] = faces[motif][:, max(-left, 0) :][:, :room] * rng.uniform(0.94, 1.06)
            places[box] = len(motifs)
            motifs.append(motif)
            boxes.append(box)

    entire = np.array([whole[box].shape[1] == width for box in boxes])
    lost = rng.random(len(boxes)) < rng.uniform(0.03, 0.12)
    first = rng.integers(len(boxes) - columns - 3)
    across = columns + (shift > 0)
    lost[first + np.array([0, 1, across, across + 1][: rng.integers(1, 5)])] = True
    lost = np.flatnonzero(lost & entire)
    rgb, colour = whole.copy(), np.array(_BED_COLOURS[rng.integers(6)], np.float32)
    for number in lost:
        rgb[boxes[number]] = _bed(rng, bed, (height, width))[..., None] * colour

    angle = rng.choice([0, 0, rng.uniform(-3, 3)])
    size = tuple((shape[::-1] + 2 * margin).tolist())
    matrix = cv2.getRotationMatrix2D((shape[1] / 2, shape[0] / 2), angle, 1)
    matrix[:, 2] += margin
    lamp = cv2.resize(rng.uniform(0.75, 1.1, (2, 3)).astype(np.float32), size)[..., None]
    noise = rng.standard_normal((*size[::-1], 1), np.float32) * rng.uniform(0, 4)
    rgb, whole = (
        np.clip(cv2.warpAffine(one, matrix, size, borderValue=(196, 186, 168)) * lamp + noise, 0, 255)
        for one in (rgb, whole)
    )
    places = cv2.warpAffine(places, matrix, size, flags=cv2.INTER_NEAREST, borderValue=-1).astype(np.int16)
    about = f"{layout}, {width}x{height}+{joint} px, shift {shift}, {angle:.1f} deg, {bed}, clay {clay}"
    return Wall(
        rgb.astype(np.uint8),
        whole.astype(np.uint8),
        places,
        np.array(motifs),
        lost,
        layout,
        about,
        pitch[::-1],
    )


def _piece(rng, art, shape):
    """A piece of art that is neither blank nor mostly the black surround of a plate."""
    while True:
        rgb = art[rng.integers(len(art))]
        room = min(rgb.shape[0] / shape[0], rgb.shape[1] / shape[1])
        zoom = min(rng.uniform(0.6, 3) * max(100 / max(shape), 0.6), room)
        rows, columns = (int(side * zoom) for side in shape)
        top, left = rng.integers(len(rgb) - rows + 1), rng.integers(rgb.shape[1] - columns + 1)
        piece = rgb[top : top + rows, left : left + columns]
        if (piece[::4, ::4].max(2) < 25).mean() < 0.1 and piece[::4, ::4].std((0, 1)).max() > 12:
            return cv2.resize(piece, (shape[1], shape[0]), interpolation=cv2.INTER_AREA).astype(np.float32)


def _in_clay(face):
    grey = cv2.GaussianBlur(face.mean(2), (0, 0), len(face) / 60) / 255
    relief = np.gradient(grey, axis=0) + np.gradient(grey, axis=1)
    return (0.6 + 0.6 * grey + relief * len(face) / 30)[..., None] * np.float32([176, 98, 64])


def _bed(rng, kind, shape):
    gain = np.ones(shape, np.float32)
    if kind != "flat":
        gain += rng.standard_normal(shape, np.float32) * rng.uniform(0.03, 0.14)
    if kind == "shadowed":
        gain[: shape[0] // 8] *= 0.55
        gain[:, : shape[1] // 10] *= 0.65
    elif kind == "combed":
        gain += 0.12 * np.sign(np.sin(np.arange(shape[0]) * 40 / shape[0]))[:, None]
    elif kind == "mottled":
        gain += 0.09 * cv2.resize(rng.standard_normal((7, 7), np.float32), shape[::-1])
    return gain
