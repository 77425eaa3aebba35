"""This module decodes MP4 and MOV. Frames are never written out: each is read from the video on demand."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldkit.core.arrays import Array

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.video import VideoFrame, VideoStream

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v")
_SEEK_BACK_MS = (0, 2000, 60_000)  # a frame may depend on those before the key frame that a seek finds


@contextmanager
def open_video(path: Path) -> Iterator[tuple["InputContainer", "VideoStream"]]:
    """Yield the file and its largest picture stream. Raise ``ValueError`` if it is damaged."""
    import av  # It loads a large library that few runs need.

    # Before release 19, PyAV must be told to accept tags that are not UTF-8. Since then, it must not be.
    release = int(av.__version__.split(".")[0])
    tolerant: dict[str, Any] = {"metadata_errors": "replace"} if release < 19 else {}
    try:
        # The format is named, since others that FFmpeg knows may point to further files or to servers.
        with path.open("rb") as file, av.open(file, "r", "mov", **tolerant) as container:
            if not (streams := [stream for stream in container.streams.video if stream.codec_context]):
                raise ValueError("it holds no pictures that can be decoded")
            yield container, max(streams, key=lambda stream: math.prod(stored_size(stream)))
    except av.FFmpegError as error:
        raise ValueError(error.strerror) from error


def time_ms(frame: "VideoFrame") -> int:
    return round(1000 * (frame.time or 0))


def stored_size(stream: "VideoStream") -> tuple[int, int]:
    return stream.codec_context.width, stream.codec_context.height


def square_size(stream: "VideoStream") -> tuple[int, int]:
    """Return the width and the height of a frame, once its pixels are square."""
    width, height = stored_size(stream)
    return round(width * (stream.sample_aspect_ratio or 1)), height


def decode_frame(video: Path, wanted_ms: int, *, grey: bool) -> Array:
    with open_video(video) as (container, stream):
        width, height = square_size(stream)
        for back_ms in _SEEK_BACK_MS:
            start_s = max(wanted_ms + 0.5 - back_ms, 0) / 1000
            container.seek(int(start_s / (stream.time_base or 1)), stream=stream)
            frame = next((f for f in container.decode(stream) if time_ms(f) >= wanted_ms), None)
            if frame and time_ms(frame) == wanted_ms:
                return frame.to_ndarray(width=width, height=height, format="gray" if grey else "rgb24")
    raise ValueError(f"{video.name} has no frame at {wanted_ms / 1000} s")
