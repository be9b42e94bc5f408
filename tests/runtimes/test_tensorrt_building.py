"""From an ONNX file to a cached engine."""

import onnx
import pytest

from edgepost import Detector, EdgepostError
from tests import toy_model
from tests.helpers import python
from tests.runtimes.test_tensorrt import DYNAMIC, SIZE, assert_finds_the_squares


@pytest.fixture
def model(plans, tmp_path):
    def make(**export):
        # The folder's name makes it a model that no other test has had cached.
        names = {0: "red", 1: tmp_path.name}
        export = {"size": SIZE, "output": "logits", "names": names, **export}
        return toy_model.save(tmp_path / "toy.onnx", **export)

    return make


@pytest.mark.parametrize(
    ("export", "settings", "flags"),
    [
        ({}, {}, ["FP16"]),
        ({}, {"precision": "fp32"}, []),
        ({"output": "int8", "zero_point": 0}, {}, ["FP16", "INT8"]),
        ({"output": "int8", "zero_point": 0}, {"precision": "int8"}, ["FP16", "INT8"]),
        ({}, {"dla": 1}, ["FP16", "GPU_FALLBACK"]),
    ],
    ids=str,
)
def test_precision_and_dla(model, plans, export, settings, flags):
    detector = assert_finds_the_squares(model(**export), board="jetson", **settings)
    (build,) = plans.builds
    assert sorted(build.flags) == flags
    assert detector.names[0] == "red"
    assert ("DLA 1" in detector.runtime) == ("dla" in settings)
    assert build.dla_core == 1 or "dla" not in settings


def test_an_exact_size_makes_a_static_engine(model, plans):
    assert_finds_the_squares(model(**DYNAMIC), board="jetson", imgsz=160, batch=3)
    assert not plans.captured_enqueues
    assert_finds_the_squares(model(**DYNAMIC), board="jetson", imgsz=SIZE, batch=3)
    assert plans.captured_enqueues
    assert plans.builds[1].input_shapes == {"images": (3, 3, *SIZE)}


def test_an_extent_of_minus_one_is_dynamic(model, plans):
    path = model(**DYNAMIC)
    loaded = onnx.load(str(path))
    for axis in loaded.graph.input[0].type.tensor_type.shape.dim:
        axis.dim_value = axis.dim_value or -1
    onnx.save(loaded, str(path))
    assert_finds_the_squares(path, board="jetson", imgsz=SIZE, batch=3)
    assert plans.builds[0].input_shapes == {"images": (3, 3, *SIZE)}


def test_an_engine_is_built_again_only_for_what_changes_it(model, plans, monkeypatch):
    import tensorrt

    from edgepost.backends.cuda.device import find_gpu

    def builds(path, **settings):
        plans.builds.clear()
        Detector(path, "jetson", **settings).close()
        return len(plans.builds)

    path = model()
    assert [builds(path), builds(path, conf=0.5, workers=2)] == [1, 0]
    assert builds(path.rename(path.with_name("renamed.onnx"))) == 0
    assert builds(model(), precision="fp32") == 1
    assert builds(model(strides=(32, 8, 16))) == 1
    monkeypatch.setattr(find_gpu(0), "name", "Another GPU")
    assert builds(model()) == 1
    monkeypatch.setattr(tensorrt, "__version__", "10.3.1")
    assert builds(model()) == 1


def test_weights_in_another_file_count(model, plans):
    path = model()
    for factor in (b"\0", b"\1"):
        loaded = onnx.load(str(model()))
        weights = loaded.graph.initializer[0]
        weights.raw_data = factor + weights.raw_data[1:]
        path.with_name("weights").unlink(missing_ok=True)
        external = {"location": "weights", "size_threshold": 0}
        onnx.save(loaded, str(path), save_as_external_data=True, **external)
        assert_finds_the_squares(path, board="jetson")
    assert len(plans.builds) == 2


@pytest.mark.parametrize(
    ("export", "settings", "message"),
    [
        ({"output": "int8"}, {}, "zero points of 0.*3 tensor.*symmetrically"),
        ({"output": "uint8 nhwc", "zero_point": -128}, {}, "zero points of 0"),
        ({"output": "cast"}, {}, "scale is unknown"),
        ({}, {"precision": "int8"}, "no QuantizeLinear"),
        ({}, {"precision": "fp32", "dla": 0}, "no fp32"),
        ({}, {"dla": 2}, "2 DLA core"),
        ({}, {"batch": 2}, "at most 1"),
        (DYNAMIC, {"imgsz": (100, 100)}, "multiples of 32"),
    ],
    ids=str,
)
def test_what_cannot_be_built_is_refused_first(model, plans, export, settings, message):
    with pytest.raises(EdgepostError, match=message):
        Detector(model(**export), "jetson", **settings)
    assert not plans.builds


def test_the_corpus_int8_model_gets_the_remedy(plans, corpus):
    with pytest.raises(EdgepostError, match="runtime='onnx'"):
        Detector(corpus / "models/yolov5n-heads-int8.onnx", "jetson")


@pytest.mark.parametrize("version", ["8.5.2", "8.6.1", "11.4.0"])
def test_other_versions(model, tmp_path, version):
    ran = python(
        f"""
import onnx, plans
from tests.runtimes.test_tensorrt import SIZE, assert_finds_the_squares
model = "{model(**DYNAMIC)}"
for imgsz in (SIZE, 160):
    assert_finds_the_squares(model, board="jetson", imgsz=imgsz, workers=2)
build = plans.builds[0]
types = {{tensor.data_type for tensor in build.model.graph.initializer}}
print("FP16" in build.flags, onnx.TensorProto.FLOAT16 in types)
""",
        TENSORRT_STANDIN_VERSION=version,
    )
    typed = version.startswith("11")
    assert ran.stdout == f"{not typed} {typed}\n", ran.stderr


def test_the_command_says_that_it_builds(model, edgepost):
    ran = edgepost(f"run pictures --board jetson --model {model()} --precision fp32")
    assert "Building a TensorRT engine" in ran.err
    assert "TensorRT 10.3.0 on" in ran.out
