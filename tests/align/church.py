"""Small flights made from the photos of herz-jesu, with a drone's tags taken from its true cameras."""

import numpy as np
from PIL import ExifTags, Image
from pyproj import Transformer
from read.made_photos import write_photo
from read.made_video import streaked, write_srt, write_video
from scipy.spatial.transform import Rotation

ORIGIN, FLIP = np.array([456000, 5421000, 150]), np.diag([1, -1, -1.0])
TO_DEGREES = Transformer.from_crs(32632, 4326, always_xy=True)


def true_pose(folder, number):
    """The centre in EPSG:32632, and the rows right, down and forward."""
    rows = np.loadtxt(folder / f"cameras/{number:04}.jpg.camera", max_rows=8)
    return FLIP @ rows[7] + ORIGIN, rows[4:7].T @ FLIP


def camera_error(folder, numbers, centres):
    """The RMS distance from the true cameras after the best similarity, and the scale as a share."""
    true = np.array([true_pose(folder, number)[0] for number in numbers])
    ours, true = centres - centres.mean(0), true - true.mean(0)
    ours = Rotation.align_vectors(true, ours)[0].apply(ours)
    scale = (ours * ours).sum() / (true * ours).sum()
    return np.sqrt(((ours / scale - true) ** 2).sum(1).mean()), scale


def picture(folder, number, width=1024):
    with Image.open(folder / f"images/{number:04}.jpg") as image:
        return np.asarray(image.resize((width, round(width / 3) * 2), Image.Resampling.LANCZOS))


def gps(centre, seed):
    x, y, height_m = centre + np.random.default_rng(seed).normal(0, 0.15, 3)
    return *TO_DEGREES.transform(x, y), height_m


def write_drone_photo(path, pixels, centre, axes, seed, exif=None):
    (longitude, latitude, height_m), (right, down, forward) = gps(centre, seed), axes
    angles = np.degrees([np.arcsin(forward[2]), np.arctan2(-right[2], -down[2]), np.arctan2(*forward[:2])])
    gimbal = {f"Gimbal{axis}Degree": a for axis, a in zip(("Pitch", "Roll", "Yaw"), angles, strict=True)}
    tags = {271: "DJI", ExifTags.IFD.Exif: {41989: 32} | (exif or {})}
    write_photo(
        path, pixels, tags, GpsLongitude=longitude, GpsLatitude=latitude, AbsoluteAltitude=height_m, **gimbal
    )


def write_shaky_video(path, folder, numbers, width, frames_a_view=6):
    """One frame of each view is sharp, and the rest are streaked and shaken. Returns the sharp ones."""
    random = np.random.default_rng(0)
    sharp = random.integers(0, frames_a_view, len(numbers))

    def frames():
        for number, own in zip(numbers, sharp, strict=True):
            pixels = picture(folder, number, width)
            for frame in range(frames_a_view):
                shaken = np.roll(pixels, random.integers(-4, 5, 2), (0, 1))
                yield (
                    pixels
                    if frame == own
                    else streaked(shaken, 2 * random.integers(2, 9) + 1, random.uniform(0, 180))
                )

    places = [gps(true_pose(folder, number)[0], number) for number in numbers]
    texts = [
        f"[latitude: {y:.6f}] [longitude: {x:.6f}] [rel_alt: 2.0 abs_alt: {z:.3f}]" for x, y, z in places
    ]
    write_srt(write_video(path, frames()).with_suffix(".SRT"), np.repeat(texts, frames_a_view))
    return (sharp + frames_a_view * np.arange(len(numbers))).tolist()
