"""Why ONNX Runtime refuses a model."""

import onnx
import pytest

from edgepost import Detector, EdgepostError
from tests import toy_model


def newer_format(model):
    model.ir_version = 99


def newer_opset(model):
    model.opset_import[0].version = 99


def plugin(model):
    model.graph.node[0].domain = "trt"
    model.opset_import.add(domain="trt", version=1)


def operator_without_a_kernel(model):
    make = onnx.helper.make_node
    model.graph.node.extend(
        [
            make("Cast", ["images"], ["wide"], to=onnx.TensorProto.DOUBLE),
            make("Conv", ["wide", "wide"], ["unrunnable"]),
        ]
    )
    model.graph.output.add(name="unrunnable")


@pytest.mark.parametrize(
    "change", [newer_format, newer_opset, plugin, operator_without_a_kernel]
)
def test_a_whole_file_is_not_called_broken(tmp_path, change):
    path = toy_model.save(tmp_path / "toy.onnx")
    model = onnx.load(str(path))
    change(model)
    onnx.save(model, str(path))
    with pytest.raises(EdgepostError, match=r"that ONNX Runtime [\d.]+ lacks"):
        Detector(path, "cpu")
