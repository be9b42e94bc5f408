"""Tiny stock exports, with their decode in the graph. They find toy_model's squares."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIZE = (256, 320)
DYNAMIC = ("h", "w")
STRIDES = (8, 16, 32)
ANCHORS = (
    ((7.5, 9.25), (21, 14), (18, 40)),
    ((44, 31), (35, 77), (80, 66)),
    ((50, 41.125), (120, 240), (301, 199)),
)
KEYPOINTS, COEFFICIENTS = (5, 3), 8
_EXTRAS = {"detect": 0, "segment": COEFFICIENTS, "pose": 15, "obb": 1}


class Graph:
    """Calling an operator's name adds a node. Numbers become constants."""

    def __init__(self, weights):
        self.nodes, self.constants, self._weights = [], [], weights
        self.random = np.random.default_rng(0)

    def __getattr__(self, operator):
        def add(*operands, outputs=1, **attributes):
            inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
            names = [f"t{len(self.nodes)}.{index}" for index in range(outputs)]
            node = helper.make_node(operator, inputs, names, names[0], **attributes)
            self.nodes.append(node)
            return names if outputs > 1 else names[0]

        return add

    def constant(self, values):
        values = np.asarray(values)
        if values.dtype == float:
            values = values.astype(np.float32)
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values, name))
        return name

    def part(self, tensor, start, end, axis=1):
        return self.Slice(tensor, [start], [end], [axis])

    def layer(self, tensor, weights, bias):
        weights = np.asarray(weights, float)[..., None, None]
        if self._weights == "float":
            return self.Conv(tensor, weights, bias)
        scales = np.abs(weights).max(axis=(1, 2, 3)) / 127 + 1e-9
        if self._weights == "dequantized":
            codes = np.rint(weights / scales[:, None, None, None]).astype("i1")
            zeros = np.zeros(len(codes), "i1")
            restored = self.DequantizeLinear(codes, scales, zeros, axis=0)
            return self.Conv(tensor, restored, bias)
        codes = (np.rint(weights / scales.max()) + 128).astype("u1")
        tensor, scale, zero = self.DynamicQuantizeLinear(tensor, outputs=3)
        sums = self.ConvInteger(tensor, codes, zero, np.uint8(128))
        sums = self.Cast(sums, to=TensorProto.FLOAT)
        scaled = self.Mul(sums, self.Mul(scale, scales.max()))
        return self.Add(scaled, bias[:, None, None])

    def noise(self, channels, spread=0.5, centre=0.0):
        """Returns a layer's weights and bias."""
        values = self.random.normal(0, spread, (channels, 4))
        return values[:, :3], values[:, 3] + centre

    def features(self, stride):
        window = {"kernel_shape": [stride] * 2, "strides": [stride] * 2}
        return self.layer(self.AveragePool("images", **window), np.eye(3), np.zeros(3))

    def cells(self, tensor):
        """Returns each cell's column and row, as [1, 2, cells]."""
        one = numpy_helper.from_array(np.ones(1, np.float32))
        shape = self.Concat([1, 1], self.part(self.Shape(tensor), 2, 4, 0), axis=0)
        ones = self.ConstantOfShape(shape, value=one)
        counts = [self.CumSum(ones, axis, exclusive=1) for axis in (3, 2)]
        return self.Reshape(self.Concat(*counts, axis=1), [1, 2, -1])


def _scores(graph, stride, classes):
    weights, bias = graph.noise(classes, 0.3, -8)
    if stride == 32:
        weights[:2], bias[:2] = [[12, -24, -12], [-12, -24, 12]][:classes], -8
    return weights, bias


def _anchored(graph, task, classes, anchors, power):
    rows, width = [], 5 + classes + _EXTRAS[task]
    for stride, pairs in zip(STRIDES, anchors):
        blocks = [graph.noise(width) for _ in pairs]
        for index, (weights, bias) in enumerate(blocks):
            scores = _scores(graph, stride * (not index), classes)
            weights[5 : 5 + classes], bias[5 : 5 + classes] = scores
            bias[4] += 4
            weights[:2], bias[:2] = weights[:2] / 4, 0  # centres spread alike
        weights, bias = map(np.concatenate, zip(*blocks))
        head = graph.layer(graph.features(stride), weights / 2, bias / 2)
        head = graph.Mul(head, np.full((1, len(bias), 1, 1), 2.0))  # as in YOLOv7
        raw = graph.Reshape(head, [0, len(pairs), width, -1])
        values = graph.Sigmoid(raw)
        xy, wh = (graph.Mul(graph.part(values, i, i + 2, 2), 2.0) for i in (0, 2))
        parts = [
            graph.Mul(graph.Add(xy, graph.Sub(graph.cells(head), 0.5)), float(stride)),
            graph.Mul(graph.Pow(wh, power), np.array(pairs, float)[..., None]),
            graph.part(values, 4, 5 + classes, 2),
            *[graph.part(raw, 5 + classes, width, 2)] * (task == "segment"),
        ]
        joined = graph.Transpose(graph.Concat(*parts, axis=2), perm=[0, 1, 3, 2])
        rows.append(graph.Reshape(joined, [0, -1, width]))
    return graph.Concat(*rows, axis=1)


def _anchor_free(graph, task, classes, bins, end2end, origin):
    maps, cells, strides = {"box": [], "classes": [], "extras": []}, [], []
    for stride in STRIDES:
        features = graph.features(stride)
        layers = {
            "box": graph.noise(4 * bins, 1 if bins > 1 else 0.2, 2),
            "classes": _scores(graph, stride, classes),
            "extras": graph.noise(_EXTRAS[task]),
        }
        for role, (weights, bias) in layers.items():
            if len(bias):
                head = graph.layer(features, weights, bias)
                maps[role].append(graph.Reshape(head, [0, len(bias), -1]))
        cells.append(graph.cells(features))
        strides.append(
            graph.Add(graph.Mul(graph.part(cells[-1], 0, 1), 0.0), stride / 1)
        )
    box, scores, extras, cells, strides = (
        each and graph.Concat(*each, axis=2)
        for each in (*maps.values(), cells, strides)
    )
    if bins > 1:
        runs = graph.Transpose(graph.Reshape(box, [0, 4, bins, -1]), perm=[0, 1, 3, 2])
        shares = graph.Transpose(graph.Softmax(runs, axis=3), perm=[0, 3, 1, 2])
        means = graph.Conv(shares, np.arange(bins, dtype=float).reshape(1, -1, 1, 1))
        box = graph.Reshape(means, [0, 4, -1])
    before, after = graph.part(box, 0, 2), graph.part(box, 2, 4)
    centres, shift = graph.Add(cells, origin), graph.Div(graph.Sub(after, before), 2.0)
    if task == "obb":
        if bins > 1:
            extras = graph.Mul(graph.Sub(graph.Sigmoid(extras), 0.25), np.pi)
        across = graph.Mul(graph.Gather(shift, [1, 0], axis=1), [[-1.0], [1.0]])
        shift = graph.Add(
            graph.Mul(graph.Cos(extras), shift), graph.Mul(graph.Sin(extras), across)
        )
    if task == "pose":
        extras = _keypoints(graph, extras, cells, strides, bins)
    halves = graph.Add(centres, shift), graph.Add(before, after)
    if end2end and task != "obb":
        halves = graph.Sub(centres, before), graph.Add(centres, after)
    box = graph.Mul(graph.Concat(*halves, axis=1), strides)
    scores, extras = graph.Sigmoid(scores), [extras] if extras else []
    if not end2end:
        return graph.Concat(box, scores, *extras, axis=1)
    best, places = graph.TopK(graph.Reshape(scores, [0, 1, -1]), [300], outputs=2)
    count = graph.part(graph.Shape(scores), 2, 3, 0)
    picked = graph.Reshape(graph.Mod(places, count), [300])
    box, *extras = (graph.Gather(each, picked, axis=2) for each in (box, *extras))
    class_ids = graph.Cast(graph.Div(places, count), to=TensorProto.FLOAT)
    rows = graph.Concat(box, best, class_ids, *extras, axis=1)
    return graph.Transpose(rows, perm=[0, 2, 1])


def _keypoints(graph, raw, cells, strides, bins):
    points = graph.Reshape(raw, [0, *KEYPOINTS, -1])
    factor, origin = (2.0, 0.0) if bins > 1 else (1.0, 0.5)
    offsets = graph.Add(graph.Mul(graph.part(points, 0, 2, 2), factor), origin)
    places = graph.Mul(graph.Add(offsets, cells), strides)
    joined = graph.Concat(places, graph.Sigmoid(graph.part(points, 2, 3, 2)), axis=2)
    return graph.Reshape(joined, [0, _EXTRAS["pose"], -1])


def save(
    path,
    family="yolov8",
    task="detect",
    classes=2,
    size=SIZE,
    batch=1,
    opset=13,
    weights="float",
    anchors=ANCHORS,
    power=2.0,
    origin=0.5,
):
    """Another `power` or `origin` makes a decode that edgepost does not know."""
    graph, end2end = Graph(weights), family in ("yolov10", "yolo26")
    if family == "yolov5":
        outputs = [_anchored(graph, task, classes, anchors, power)]
    else:
        bins = 1 if family == "yolo26" else 16
        outputs = [_anchor_free(graph, task, classes, bins, end2end, origin)]
    if task == "segment":
        maps = graph.layer(graph.features(4), *graph.noise(COEFFICIENTS))
        outputs.append(graph.Mul(maps, graph.Sigmoid(maps)))
    image = helper.make_tensor_value_info(
        "images", TensorProto.FLOAT, [batch, 3, *size]
    )
    declared = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "stock", [image], declared, graph.constants),
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=8,
    )
    names = ["red", "blue", *(f"other{index}" for index in range(2, classes))][:classes]
    properties = {"names": str(dict(enumerate(names))), "task": task, "author": "test"}
    if task == "pose":
        properties["kpt_shape"] = str(list(KEYPOINTS))
    helper.set_model_props(model, properties)
    onnx.save(model, str(path))
    return path
