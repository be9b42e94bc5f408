import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepost import Letterbox
from edgepost.frames import Frame
from edgepost.layout.model import Feed
from edgepost.runtimes.inputs import InputBuffer, InputForm

SIZE = 24, 32
PLANAR = InputForm("float32", planar=True)
TO_BGR = {
    ("bgr", 1): cv2.COLOR_GRAY2BGR,
    ("bgr", 4): cv2.COLOR_BGRA2BGR,
    ("rgb", 3): cv2.COLOR_RGB2BGR,
    ("rgb", 4): cv2.COLOR_RGBA2BGR,
    ("nv12", 1): cv2.COLOR_YUV2BGR_NV12,
}
VIEWS = [
    np.asarray,
    np.asfortranarray,
    lambda pixels: pixels[::-1],
    lambda pixels: pixels[..., ::-1],
    lambda pixels: pixels[:, ::-1, ::-1],
    lambda pixels: np.rot90(np.rot90(pixels).copy(), -1),
    lambda pixels: pixels.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    lambda pixels: np.broadcast_to(pixels[:1], pixels.shape),
    lambda pixels: np.hstack([pixels, pixels])[:, : pixels.shape[1]],
    lambda pixels: np.dstack([pixels] * 3)[..., : pixels.shape[2]],
]

forms = st.builds(
    InputForm, st.sampled_from(["float32", "float16", "uint8"]), st.booleans()
)
feeds = st.builds(
    Feed,
    st.sampled_from([1, 255]),
    st.sampled_from(["rgb", "bgr"]),
    st.sampled_from(["around", "after"]),
)
sizes = st.one_of(
    st.tuples(st.integers(1, 90), st.integers(1, 90)),
    st.builds(
        lambda rows, k: (rows * k, 32 * k), st.integers(1, 24), st.integers(1, 7)
    ),
)


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


@st.composite
def frames(draw):
    height, width = draw(sizes)
    pixel_format, channels = draw(st.sampled_from([("bgr", 3), *TO_BGR]))
    if pixel_format == "nv12":
        return Frame.of(noise(-(-height // 2) * 3, width + width % 2), "nv12")
    view = draw(st.sampled_from(VIEWS))
    return Frame.of(view(noise(height, width, channels)), pixel_format)


def plainly(frame, box, feed, form):
    pixels = frame.pixels.copy()
    key = frame.pixel_format, (*pixels.shape, 1)[2]
    pixels = box.apply(cv2.cvtColor(pixels, TO_BGR[key]) if key in TO_BGR else pixels)
    pixels = pixels[..., ::-1] if feed.colour_order == "rgb" else pixels
    if form.dtype != "uint8":
        pixels = (pixels / np.float32(255 / feed.white)).astype(form.dtype)
    return pixels.transpose(2, 0, 1) if form.planar else pixels


@given(forms, st.lists(st.tuples(frames(), feeds), min_size=1, max_size=4))
def test_holds_what_plain_opencv_gives_whatever_it_held(form, fillings):
    buffer = InputBuffer(form, 1, SIZE)
    for frame, feed in fillings:
        box = Letterbox.fit(frame.size, SIZE, 0, feed.padding)
        buffer.fill(0, frame, box, feed)
        np.testing.assert_array_equal(buffer.tensor[0], plainly(frame, box, feed, form))


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("side", [384, 640])
def test_1080p_is_scaled_as_opencv_scales_it(view, side):
    frame = Frame.of(view(noise(1080, 1920, 3)))
    box = Letterbox.fit(frame.size, (side, side))
    buffer = InputBuffer(PLANAR, 1, box.input_size)
    for feed in (Feed(), Feed(white=255)):
        buffer.fill(0, frame, box, feed)
        assert np.array_equal(buffer.tensor[0], plainly(frame, box, feed, PLANAR))


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("pixel_format", ["bgr", "rgb"])
def test_a_view_reads_as_its_copy(view, pixel_format):
    picture, box = view(noise(30, 50, 3)), Letterbox.fit((30, 50), SIZE)
    frame, plain = (Frame.of(it, pixel_format) for it in (picture, picture.copy()))
    assert frame.picture is picture
    assert np.array_equal(frame.letterboxed(box, "rgb"), plain.letterboxed(box, "rgb"))


def test_a_repeated_image_leaves_nothing_in_the_next_padding():
    buffer, feed = InputBuffer(PLANAR, 2, SIZE), Feed()
    full, wide = Frame.of(noise(*SIZE, 3)), Frame.of(noise(8, 32, 3))
    box = Letterbox.fit(wide.size, SIZE)
    buffer.fill(0, full, Letterbox.fit(SIZE, SIZE), feed)
    buffer.fill(1, wide, box, feed)
    first, repeated = buffer.first(1, at_least=2)
    assert np.array_equal(first, repeated)
    buffer.fill(1, wide, box, feed)
    assert np.array_equal(buffer.tensor[1], plainly(wide, box, feed, PLANAR))
