"""Writes a .rknn file of format 6 that describes its tensors but has no weights."""

import json
import struct

import flatbuffers
import numpy as np

FILE_DTYPES = {"int8": 3, "float16": 10}
INPUT_ROLE, OUTPUT_ROLE = 1, 2


def model_file(graphs, platform, toolkit, std=255, custom_string=""):
    payload = _payload(graphs, platform, toolkit, std, custom_string)
    trailer = json.dumps(_trailer(graphs[0], platform, toolkit)).encode()
    header = struct.pack("<8sQQ40x", b"RKNN", 6, len(payload))
    return header + payload + struct.pack("<Q", len(trailer)) + trailer


def _trailer(graph, platform, toolkit):
    tensors = [graph.input, *graph.outputs]
    ends = [("input", 0), *(("output", i) for i in range(len(graph.outputs)))]
    return {
        "version": toolkit,
        "target_platform": [platform],
        "network_platform": "ONNX",
        "input_num": 1,
        "output_num": len(graph.outputs),
        "norm_tensor": [
            {
                "tensor_id": index,
                "url": tensor.name,
                "dim_num": len(tensor.dense.dims),
                "size": tensor.dense.dims,
                "dtype": {"vx_type": "int8" if tensor.dtype == "int8" else ""},
            }
            for index, tensor in enumerate(tensors)
        ],
        "graph": [
            {"left": end, "left_tensor_id": position, "right_tensor_id": index}
            for index, (end, position) in enumerate(ends)
        ],
    }


def _payload(graphs, platform, toolkit, std, custom_string):
    first = graphs[0]
    texts = {
        3: repr(_notes(first, std)),
        7: f"{toolkit}(compiler version: {toolkit} (abc@2025-04-09T09:09:27))",
        8: platform,
        9: "ONNX",
        11: custom_string,
        12: _formats([first.input], "NHWC"),
        13: _formats(first.outputs, "NCHW"),
        16: "dynamic_shape" if len(graphs) > 1 else "static_shape",
    }
    builder = flatbuffers.Builder()
    slots = {slot: builder.CreateString(text) for slot, text in texts.items()}
    slots[2] = _tables(builder, [_graph(builder, graph) for graph in graphs])
    builder.Finish(_table(builder, slots), file_identifier=b"RKNN")
    return bytes(builder.Output())


def _notes(graph, std):
    def attrs(index, tensor, **more):
        return {"idx": index, "shape": list(tensor.dense.dims), **more}

    scaling = {"mean": [0], "std": [std] * 3, "rgb2bgr": False}
    source = {graph.input.name: attrs(0, graph.input, is_output=False, **scaling)}
    outputs = {t.name: attrs(i, t, is_output=True) for i, t in enumerate(graph.outputs)}
    return {"attrs": {**source, **outputs}, "quant_tab": {}}


def _formats(tensors, layout):
    return json.dumps({t.name: {"dtype": t.dtype, "layout": layout} for t in tensors})


def _graph(builder, graph):
    # As in real files, the order of the tensors is not that of the outputs.
    tensors = [_tensor(builder, each, OUTPUT_ROLE) for each in reversed(graph.outputs)]
    tensors.append(_tensor(builder, graph.input, INPUT_ROLE))
    count = len(graph.outputs)
    slots = {
        0: _tables(builder, tensors),
        1: _tables(builder, []),
        2: _vector(builder, [count]),
        3: _vector(builder, range(count)[::-1]),
    }
    return _table(builder, slots)


def _tensor(builder, tensor, role):
    quantized, native = tensor.dtype == "int8", tensor.native.dims
    if role == INPUT_ROLE:
        native = (native[0], 1, *native[1:])
    slots = {
        3: _vector(builder, native),
        4: _vector(builder, tensor.dense.dims),
        5: builder.CreateString(tensor.name),
        10: _vector(builder, [tensor.scale] if quantized else [], np.float32),
        11: _vector(builder, [tensor.zero_point] if quantized else []),
    }
    scalars = [
        (builder.PrependInt8Slot, 0, FILE_DTYPES[tensor.dtype]),
        (builder.PrependInt8Slot, 2, role),
        (builder.PrependInt32Slot, 12, tensor.native.padded_bytes),
    ]
    return _table(builder, slots, scalars)


def _table(builder, offsets, scalars=()):
    builder.StartObject(1 + max([*offsets, *(slot for _, slot, _ in scalars)]))
    for slot, offset in offsets.items():
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    for prepend, slot, value in scalars:
        prepend(slot, value, 0)
    return builder.EndObject()


def _tables(builder, offsets):
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def _vector(builder, values, dtype=np.int32):
    return builder.CreateNumpyVector(np.array(values, dtype))
