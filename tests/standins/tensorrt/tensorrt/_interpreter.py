"""Enough of ONNX for YOLOv5, in PyTorch calls that never wait for the GPU."""

import torch
from onnx import helper
from torch.nn import functional

from tensorrt._graph import constants_of
from tensorrt._logging import Refusal

# Operands after the first that give sizes, and so must be known on the host.
_SIZED = {"Reshape", "Resize", "Slice", "Split"}
# Operands after the first that keep their precision in an fp16 engine.
_EXACT = {"QuantizeLinear", "DequantizeLinear"}


class Interpreter:
    def __init__(self, model, device, fp16):
        self._device, self._fp16 = device, fp16
        self._outputs = [value.name for value in model.graph.output]
        constants = constants_of(model)
        nodes = [node for node in model.graph.node if node.output[0] not in constants]
        self._steps = [self._step(node, constants) for node in nodes]
        self._last_use = {name: i for i, n in enumerate(nodes) for name in n.input}

    def run(self, feeds):
        values = {name: self._narrow(value) for name, value in feeds.items()}
        for index, (function, operands, attributes, names) in enumerate(self._steps):
            arguments = [values[x] if isinstance(x, str) else x for x in operands]
            results = function(*arguments, **attributes)
            results = results if isinstance(results, tuple) else [results]
            values.update(zip(names, map(self._narrow, results)))
            for name in {x for x in operands if isinstance(x, str)}:
                if self._last_use[name] == index and name not in self._outputs:
                    del values[name]
        return {name: values[name] for name in self._outputs}

    def _step(self, node, constants):
        """An operand becomes a constant, None, or the name of a value to look up."""
        if node.op_type not in _OPERATORS:
            raise Refusal(f"the stand-in cannot run {node.op_type} on a GPU")
        operands = []
        for position, name in enumerate(node.input):
            if position and name and node.op_type in _SIZED:
                if name not in constants:
                    raise Refusal(f"the stand-in needs {name} to be a constant")
                operands.append(constants[name].tolist())
            elif name in constants:
                tensor = torch.tensor(constants[name], device=self._device)
                exact = position and node.op_type in _EXACT
                operands.append(tensor if exact else self._as_weight(tensor))
            else:
                operands.append(name or None)
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        return _OPERATORS[node.op_type], operands, attributes, list(node.output)

    def _narrow(self, tensor):
        return tensor.half() if self._fp16 and tensor.dtype == torch.float32 else tensor

    def _as_weight(self, tensor):
        tensor = self._narrow(tensor)
        if tensor.ndim == 4 and tensor.dtype == torch.half:  # as tensor cores want
            return tensor.contiguous(memory_format=torch.channels_last)
        return tensor


def _padding(pads):
    if list(pads[:2]) != list(pads[2:]):
        raise Refusal(f"the stand-in cannot pad by {pads} on a GPU")
    return pads[:2]


def _conv(
    x, weight, bias=None, strides=(1, 1), pads=(0,) * 4, dilations=(1, 1), group=1, **_
):
    # Unlike conv2d, this ignores global switches: TF32 would blur comparisons.
    return torch._convolution(
        x,
        weight,
        bias,
        strides,
        _padding(pads),
        dilations,
        transposed=False,
        output_padding=(0, 0),
        groups=group,
        benchmark=False,
        deterministic=True,
        cudnn_enabled=True,
        allow_tf32=False,
    )


def _max_pool(x, kernel_shape, strides=1, pads=(0,) * 4, dilations=1, ceil_mode=0):
    return functional.max_pool2d(
        x, kernel_shape, strides, _padding(pads), dilations, bool(ceil_mode)
    )


def _average_pool(x, kernel_shape, strides=1):
    return functional.avg_pool2d(x, kernel_shape, strides)


def _resize(x, region, scales, mode=b"nearest", **_):
    if mode != b"nearest":
        raise Refusal(f"the stand-in cannot resize in {mode.decode()} mode on a GPU")
    return functional.interpolate(x, scale_factor=scales[2:])


def _along(axis, x, operand):
    return operand.reshape([-1 if i == axis % x.ndim else 1 for i in range(x.ndim)])


def _quantize(x, scale, zero=None, axis=1):
    dtype = torch.uint8 if zero is None else zero.dtype
    steps = torch.round(x.float() / _along(axis, x, scale))
    if zero is not None:
        steps += _along(axis, x, zero)
    return steps.clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max).to(dtype)


def _dequantize(x, scale, zero=None, axis=1):
    steps = x.float() if zero is None else x.float() - _along(axis, x, zero)
    return steps.mul(_along(axis, x, scale)).to(scale.dtype)


def _cast(x, to):
    return x.to(getattr(torch, helper.tensor_dtype_to_np_dtype(to).name))


def _reshape(x, shape, allowzero=0):
    return x.reshape([extent or x.shape[i] for i, extent in enumerate(shape)])


def _slice(x, starts, ends, axes, steps=None):
    index = [slice(None)] * x.ndim
    for axis, *bounds in zip(axes, starts, ends, steps or [1] * len(axes)):
        index[axis] = slice(*bounds)
    return x[tuple(index)]


_OPERATORS = {
    "Add": torch.add,
    "AveragePool": _average_pool,
    "Cast": _cast,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "DequantizeLinear": _dequantize,
    "Div": torch.div,
    "Identity": lambda x: x,
    "MaxPool": _max_pool,
    "Mul": torch.mul,
    "Pow": torch.pow,
    "QuantizeLinear": _quantize,
    "Reshape": _reshape,
    "Resize": _resize,
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Split": lambda x, split, axis=0: x.split(split, axis),
    "Transpose": lambda x, perm: x.permute(perm),
}
