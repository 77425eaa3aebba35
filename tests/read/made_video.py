"""Small videos and their subtitles, made to order."""

from fractions import Fraction

import av
import cv2
import numpy as np


def write_video(path, frames, rate=10, rotation_deg=0, subtitle=None):
    """``frames`` yields RGB pixels. A ``subtitle`` is stored inside the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", rate, {"crf": "20", "preset": "superfast", "g": "15"})
        if rotation_deg:
            stream.set_display_rotation(rotation_deg)
        if subtitle:
            track = container.add_stream("mov_text")
            track.codec_context.subtitle_header = b"[Script Info]\nScriptType: v4.00+\n"
            track.time_base = Fraction(1, 1000)
        for number, rgb in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width = rgb.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")))
        container.mux(stream.encode())
        if subtitle:
            packet = av.Packet(len(subtitle).to_bytes(2, "big") + subtitle.encode())
            packet.stream, packet.pts, packet.dts, packet.duration = track, 0, 0, 1000
            container.mux(packet)
    return path


def write_srt(path, texts, rate=10):
    def clock(number):
        return f"00:{number // rate // 60:02}:{number // rate % 60:02},{number % rate * 1000 // rate:03}"

    cues = (f"{n + 1}\r\n{clock(n)} --> {clock(n + 1)}\r\n{text}\r\n\r\n" for n, text in enumerate(texts))
    path.write_bytes("".join(cues).encode())


def streaked(rgb, length_px, angle_deg):
    kernel = np.zeros((length_px, length_px), np.float32)
    kernel[length_px // 2] = 1
    turn = cv2.getRotationMatrix2D((float(length_px // 2),) * 2, angle_deg, 1)
    kernel = cv2.warpAffine(kernel, turn, kernel.shape)
    return cv2.filter2D(rgb, -1, kernel / kernel.sum())
