"""Draws detections on a picture."""

from __future__ import annotations

import colorsys
import subprocess
import unicodedata
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from threading import Lock

import cv2
import numpy as np

from edgepost.detections import Detections, rotated_corners
from edgepost.letterbox import Letterbox
from edgepost.sinks.base import Result
from edgepost.types import Array, Size

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_BLACK = (0, 0, 0)
_FONT_FILE_IN_USE = Lock()  # a face changes its own state as it draws
_GOLDEN_RATIO = 0.618034  # steps of this keep neighbouring classes' hues apart
_FAR = 1 << 24
_COCO_KEYPOINTS = 17
# Chains of keypoints: the face, from wrist to wrist, from ankle to ankle, the flanks.
_COCO_LIMBS = (
    (3, 1, 0, 2, 4),
    (9, 7, 5, 6, 8, 10),
    (15, 13, 11, 12, 14, 16),
    (5, 11),
    (6, 12),
)


def shrunk(result: Result, within: Size) -> Result:
    """Returns the result for a smaller picture, on which labels stay readable."""
    height, width = result.size
    factor = min(within[0] / height, within[1] / width)
    if factor >= 1:
        return result
    size = max(1, round(height * factor)), max(1, round(width * factor))

    def picture() -> Array:
        pixels = result.picture()
        # Bilinear scaling skips no pixel down to a half, and is the fast one.
        while len(pixels) > 2 * size[0] and pixels.shape[1] > 2 * size[1]:
            pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5)
        return cv2.resize(pixels, size[::-1])

    as_if_enlarged = Letterbox(
        picture_size=size,
        input_size=result.size,
        gain=1 / factor,
        pad_left=0,
        pad_top=0,
    )
    found = as_if_enlarged.restore(result.detections)
    found.tracker_id = result.detections.tracker_id
    return replace(result, size=size, detections=found, picture=picture)


def annotate(result: Result, most_labels: int | None = None) -> Array:
    """Returns a copy of the picture with each detection drawn, the best labelled."""
    picture = result.picture().copy()
    thickness = max(1, round(sum(result.size) / 700))
    covered = np.zeros(result.size, bool)
    tags = []
    found = result.detections
    _tint_masks(picture, found)
    _draw_keypoints(picture, found, thickness)
    turned = None if found.xywhr is None else rotated_corners(found.xywhr)
    for index, (xyxy, score, class_id, name) in enumerate(result.rows()):
        left, top, right, bottom = map(round, xyxy)
        colour = _colour(class_id)
        if turned is None:
            cv2.rectangle(picture, (left, top), (right, bottom), colour, thickness)
        else:
            outline = turned[index].round().clip(-_FAR, _FAR).astype(np.int32)
            cv2.polylines(picture, [outline], True, colour, thickness, cv2.LINE_AA)
        if most_labels is not None and index >= most_labels:
            continue
        track = -1 if found.tracker_id is None else found.tracker_id[index]
        legible, font_file = _legible(name, class_id)
        text = f"{'' if track < 0 else f'#{track} '}{legible} {score:.2f}"
        tag = _tag(text, colour, thickness, font_file)
        tag = tag[: result.size[0], : result.size[1]]
        above, below = (
            _place(tag, left, y, result.size) for y in (top - len(tag), bottom)
        )
        place = below if covered[above].any() and not covered[below].any() else above
        covered[place] = True
        tags.append((place, tag))
    for place, tag in reversed(tags):  # the best on top
        picture[place] = tag
    return picture


def _tint_masks(picture: Array, found: Detections) -> None:
    patches = found.mask_logits.patches() if found.mask_logits else ()
    for (window, inside), class_id in zip(patches, found.class_id.tolist()):
        if inside.size:
            pixels = picture[window]
            paint = _filled(inside.shape, _colour(class_id))
            tinted = cv2.addWeighted(pixels, 0.5, paint, 0.5, 0, paint)
            cv2.copyTo(tinted, inside.view(np.uint8), pixels)


def _draw_keypoints(picture: Array, found: Detections, thickness: int) -> None:
    if found.keypoints is None:
        return
    limbs = _COCO_LIMBS if found.keypoints.shape[1] == _COCO_KEYPOINTS else ()
    for points, class_id in zip(found.keypoints.tolist(), found.class_id.tolist()):
        visible = {
            index: (round(x), round(y))
            for index, (x, y, confidence) in enumerate(points)
            if confidence > 0.5
        }
        for limb in limbs:
            for one, other in zip(limb, limb[1:]):
                if one in visible and other in visible:
                    ends = visible[one], visible[other]
                    cv2.line(picture, *ends, _colour(class_id), thickness, cv2.LINE_AA)
        for index, point in visible.items():
            radius = 2 * thickness
            cv2.circle(picture, point, radius, _colour(index), cv2.FILLED, cv2.LINE_AA)


@lru_cache(maxsize=256)
def _tag(
    text: str, colour: tuple[float, ...], thickness: int, font_file: str | None
) -> Array:
    scale, weight = 0.25 + 0.2 * thickness, max(1, thickness - 1)
    (width, height), _ = cv2.getTextSize(text, _FONT, scale, weight)
    margin = 2 * thickness + 1
    origin = margin, margin + height - 1
    if font_file is None:
        tag = _filled((height + 2 * margin, width + 2 * margin), colour)
        cv2.putText(tag, text, origin, _FONT, scale, _BLACK, weight, cv2.LINE_AA)
        return tag
    with _FONT_FILE_IN_USE:
        face = _face(font_file)
        width = cv2.getTextSize((0, 0), text, origin, face, height)[2]
        tag = _filled((height + 2 * margin, width + 2 * margin), colour)
        cv2.putText(tag, text, origin, _BLACK, face, height)
    return tag


@lru_cache(maxsize=4096)
def _legible(name: str, class_id: int) -> tuple[str, str | None]:
    """Returns the closest to a name that can be drawn, and the font file it needs."""
    if all(map(_is_built_in, name)):
        return name, None
    if font_file := _font_file(name):
        return name, font_file
    parts = unicodedata.normalize("NFKD", name.replace("ß", "ss"))
    plain = "".join(part for part in parts if not unicodedata.combining(part))
    return (plain if plain.isascii() else f"class{class_id}"), None


def _is_built_in(letter: str) -> bool:
    """OpenCV 4 has only ASCII, and 5 draws a question mark for what it lacks."""
    if letter.isascii() or not hasattr(cv2, "FontFace"):
        return letter.isascii()
    drawn, missing = (_tag(each, (255, 255, 255), 2, None) for each in (letter, "?"))
    return not np.array_equal(drawn, missing)


def _font_file(text: str) -> str | None:
    """Asks fontconfig for a font that has all the letters, if OpenCV can load one."""
    if not hasattr(cv2, "FontFace"):
        return None
    letters = " ".join(f"{ord(letter):x}" for letter in text)
    command = ["fc-list", "--format=%{file}\n", f":charset=20-7e {letters}"]
    files = []
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        files = subprocess.check_output(command, text=True, timeout=30).splitlines()
    files.sort(key=lambda file: ("Sans" not in file, "Bold" not in file, file))
    with _FONT_FILE_IN_USE:
        outlines = (file for file in files if file.endswith((".ttf", ".ttc", ".otf")))
        return next((file for file in outlines if _face(file).getName()), None)


@lru_cache(maxsize=8)
def _face(font_file: str) -> cv2.FontFace:
    return cv2.FontFace(font_file)


def _filled(size: tuple[int, ...], colour: tuple[float, ...]) -> Array:
    """Copies a row, as NumPy would spread three bytes pixel by pixel."""
    block = np.empty((*size, 3), np.uint8)
    block[0] = np.array(colour, np.uint8)
    block[1:] = block[0]
    return block


def _place(tag: Array, left: int, top: int, size: Size) -> tuple[slice, slice]:
    """Returns the tag's rows and columns, moved inside the picture."""
    height, width = tag.shape[:2]
    top, left = max(0, min(top, size[0] - height)), max(0, min(left, size[1] - width))
    return slice(top, top + height), slice(left, left + width)


def _colour(class_id: int) -> tuple[float, ...]:
    hue = (0.3 + class_id * _GOLDEN_RATIO) % 1
    return colorsys.hsv_to_rgb(hue, 0.6, 255)[::-1]
