"""The real ncnn, on graphs written here and on pnnx's conversions."""

import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgepost import Detector, EdgepostError, EdgepostWarning
from edgepost.files import SAMPLE_PICTURE
from tests import toy_model
from tests.test_detector import SQUARE_ANCHORS, assert_finds_the_square

pytest.importorskip("ncnn")


def save(path, layers, weights=b""):
    blobs = sum(int(layer.split()[3]) for layer in layers)
    path.write_text("\n".join(["7767517", f"{len(layers)} {blobs}", *layers, ""]))
    path.with_suffix(".bin").write_bytes(weights)
    return path


def save_toy(path, cells=(-1, -1, -1)):
    """The toy model as ncnn's YOLOv5 is built: Focus first, [3, H*W, C] last."""
    layers = [
        "Input images 0 1 images",
        "YoloV5Focus focus 1 1 images folded",
        "Split split 1 3 folded in8 in16 in32",
    ]
    weights = b""
    for s, count in zip((8, 16, 32), cells):
        layers += [
            f"Pooling pool{s} 1 1 in{s} pooled{s} 0=1 1={s // 2} 2={s // 2}",
            f"Convolution conv{s} 1 1 pooled{s} head{s} 0=21 1=1 5=1 6=252",
            f"Reshape reshape{s} 1 1 head{s} flat{s} 0={count} 1=7 2=3",
            f"Permute permute{s} 1 1 flat{s} out{s} 0=1",
        ]
        kernel, bias = toy_model.head(s)
        weights += bytes(4) + np.tile(kernel / 4, 4).tobytes() + bias.tobytes()
    return save(path, layers, weights)


@pytest.fixture
def pnnx(tmp_path):
    """Converts an ONNX file. pnnx's program needs none of its Python dependencies."""
    package = find_spec("pnnx")
    if not package:
        pytest.skip("needs pnnx: pip install --no-deps pnnx")

    def convert(model):
        shutil.copyfile(model, tmp_path / "model.onnx")
        program = Path(package.origin).with_name("pnnx")
        command = [program, "model.onnx", "inputshape=[1,3,640,640]"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return tmp_path / "model.ncnn.param"

    return convert


def test_a_dynamic_model_runs_at_each_pictures_size(tmp_path):
    model = save_toy(tmp_path / "toy.param")
    with Detector(model, imgsz=320, anchors=SQUARE_ANCHORS) as detector:
        tall = detector(toy_model.picture((320, 192), [(256, 32, "blue")]))
        wide = detector(toy_model.picture((192, 320), [(32, 256, "red")]))
    np.testing.assert_allclose(tall.xyxy, [[32, 256, 64, 288]], atol=0.01)
    np.testing.assert_allclose(wide.xyxy, [[256, 32, 288, 64]], atol=0.01)
    assert [*tall.class_id, *wide.class_id] == [1, 0]


def test_focus_takes_rows_before_columns(tmp_path):
    layers = ["Input images 0 1 images", "YoloV5Focus focus 1 1 images folded"]
    from edgepost.runtimes.ncnn import NcnnRuntime

    runtime = NcnnRuntime(save(tmp_path / "focus.param", layers))
    (folded,) = runtime.infer(np.arange(180, dtype="f4").reshape(1, 3, 6, 10), 0)
    assert folded.shape == (1, 12, 3, 5)
    assert folded[0, ::3, 0, 0].tolist() == [0, 10, 1, 11]
    assert folded[0, :3, 2, 4].tolist() == [48, 108, 168]


def test_a_fixed_reshape_is_an_error_at_any_other_size(tmp_path):
    model = save_toy(tmp_path / "toy.param", (1600, 400, 100))
    with pytest.raises(EdgepostError, match=r"'reshape8'.*1600.*--imgsz HxW.*-1"):
        Detector(model)
    with pytest.raises(EdgepostError, match=r"'reshape8'.*256x320"):
        Detector(model, imgsz=320)(toy_model.picture())
    assert len(Detector(model, imgsz=(320, 320))(toy_model.picture())) == 1


def test_an_ultralytics_folder_brings_its_size_and_names(tmp_path):
    save_toy(tmp_path / "model.ncnn.param", (1280, 320, 80))
    (tmp_path / "metadata.yaml").write_text("imgsz: [256, 320]\nnames: [red, blue]")
    assert_finds_the_square(Detector(tmp_path, anchors=SQUARE_ANCHORS), zoom=2)


@pytest.mark.parametrize(
    ("suffix", "spoil", "message"),
    [
        (".param", lambda data: data[:200], "not a whole ncnn graph"),
        (".param", lambda data: b"", "not a whole ncnn graph"),
        (".param", lambda data: data.replace(b"Permute ", b"Other "), "know: Other"),
        (".bin", lambda data: data[:200], "does not hold the weights"),
        (".bin", None, r"Cannot read .*toy\.bin"),
    ],
)
def test_damaged_files_are_named(tmp_path, suffix, spoil, message):
    model = save_toy(tmp_path / "toy.param")
    path = model.with_suffix(suffix)
    path.write_bytes(spoil(path.read_bytes())) if spoil else path.unlink()
    with pytest.raises(EdgepostError, match=message):
        Detector(model)


def test_weights_that_are_left_over_earn_a_warning(tmp_path, recwarn):
    model = save_toy(tmp_path / "toy.param")
    Detector(model, check=False).close()
    assert not recwarn.list
    with model.with_suffix(".bin").open("ab") as weights:
        weights.write(bytes(4))
    with pytest.warns(EdgepostWarning, match=r"has 3292 bytes, but .* uses 3288\."):
        Detector(model, check=False).close()


def test_a_graph_edited_on_windows(tmp_path):
    model = save_toy(tmp_path / "toy.param")
    model.write_bytes(model.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert len(Detector(model, imgsz=320)(toy_model.picture())) == 1


def test_a_conversion_of_the_toy_model(tmp_path, pnnx):
    model = pnnx(toy_model.save(tmp_path / "toy.onnx", output="probabilities"))
    names = list(toy_model.NAMES.values())
    with Detector(model, imgsz=320, anchors=SQUARE_ANCHORS, names=names) as detector:
        assert_finds_the_square(detector)


@pytest.mark.parametrize("name", ["yolov5n-stock", "yolov8n-heads"])
def test_conversions_of_trained_models_agree_with_onnx(corpus, pnnx, name):
    picture, model = cv2.imread(str(SAMPLE_PICTURE)), corpus / f"models/{name}.onnx"
    expected = Detector(model)(picture)
    found = Detector(pnnx(model), imgsz=(640, 640))(picture)
    assert found.class_id.tolist() == expected.class_id.tolist()
    np.testing.assert_allclose(found.xyxy, expected.xyxy, atol=4)
    np.testing.assert_allclose(found.confidence, expected.confidence, atol=0.02)


def test_a_process_may_load_any_number_of_models(tmp_path):
    model = save_toy(tmp_path / "toy.param")
    for _ in range(12):
        assert len(Detector(model, imgsz=320)(toy_model.picture())) == 1
