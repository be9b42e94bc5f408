import struct

import cv2
import numpy as np
import pytest

from edgepost import EdgepostError
from edgepost.files import SAMPLE
from edgepost.sources.listing import list_pictures
from edgepost.sources.pictures import read_picture

JPEG = SAMPLE.with_suffix(".jpg").read_bytes()


def test_a_phone_picture_is_turned_upright(tmp_path):
    rotated = struct.pack(">2sHIHHHIHHI", b"MM", 42, 8, 1, 0x112, 3, 1, 6, 0, 0)
    exif = b"\xff\xe1" + struct.pack(">H", len(rotated) + 8) + b"Exif\0\0" + rotated
    (tmp_path / "фото.jpg").write_bytes(JPEG[:2] + exif + JPEG[2:])
    assert read_picture(tmp_path / "фото.jpg").shape == (1280, 720, 3)


def test_deep_grey_pictures_become_8_bit_bgr(tmp_path):
    cv2.imwrite(str(tmp_path / "deep.png"), np.full((1, 1), 0x8080, np.uint16))
    assert read_picture(tmp_path / "deep.png").tolist() == [[[128] * 3]]


@pytest.mark.parametrize("data", [b"", b"<html>", JPEG[:100], JPEG[:50_000]], ids=len)
def test_unreadable(tmp_path, data):
    (tmp_path / "bad.jpg").write_bytes(data)
    with pytest.raises(EdgepostError, match="cannot be read as a picture"):
        read_picture(tmp_path / "bad.jpg")


def test_a_folder_lists_its_pictures_in_counting_order(tmp_path):
    for name in ["f10.JPG", "f9.png", "._f9.png", "notes.txt"]:
        (tmp_path / name).touch()
    listed = [(path.name, frame) for path, frame in list_pictures([tmp_path])]
    assert listed == [("f9.png", 0), ("f10.JPG", 1)]
