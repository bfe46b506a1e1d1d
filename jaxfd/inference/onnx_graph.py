"""An ONNX graph under construction, whose tensors may have one size that depends on the batch."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Value = str | np.ndarray  # The name of a tensor that the graph computes, or a constant.


def is_fixed(size: Any) -> bool:
    """Whether an axis has the same size at any batch size."""
    return isinstance(size, int | np.integer)


def element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def integers(values: Any) -> np.ndarray:
    """Returns axes, sizes or positions in the type that ONNX wants for them."""
    return np.array(values, np.int64)


class Graph:
    """Collects nodes in the order in which they can run. Its one input has the batch first."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[tuple[Any, ...], onnx.TensorProto] = {}

    def add(self, operator: str, *inputs: Value, output: str = "", **attributes: Any) -> str:
        """Adds a node, and returns the name of its output."""
        output = output or f"{operator}_{len(self._nodes)}"
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def reshape(self, x: Value, shape: Sequence[Any]) -> str:
        sizes = [n if is_fixed(n) else -1 for n in shape]
        if sizes.count(-1) > 1:
            raise NotImplementedError("with the batch on two axes")
        return self.add("Reshape", x, integers(sizes))

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        if [*order] == sorted(order):
            return x
        if isinstance(x, np.ndarray):
            return x.transpose(order)
        return self.add("Transpose", x, perm=[*map(int, order)])

    def slice(self, x: Value, cuts: Mapping[int, tuple[int, int, int]]) -> Value:
        """Cuts some axes, each by its start, stop and step."""
        if not cuts:
            return x
        starts, stops, steps = integers([*cuts.values()]).T
        return self.add("Slice", x, starts, stops, integers([*cuts]), steps)

    def size(self, size: Any) -> Value:
        """Returns an axis's size as a vector of one. It is fixed, or a multiple of the batch."""
        if is_fixed(size):
            return integers([size])
        if not (multiple := re.fullmatch(r"(?:(\d+)\*)?\w+", str(size))):
            raise NotImplementedError(f"on an axis of size {size}")
        batch = self.add("Shape", self._source, end=1)
        return self.add("Mul", batch, integers([int(multiple[1] or 1)]))

    def finish(self, name: str, source: Any, outputs: Mapping[str, Any]) -> onnx.GraphProto:
        """Drops what the outputs do not need. They and `source` have a `shape` and a `dtype`."""
        needed, nodes = set(outputs), []
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.append(node)
        return helper.make_graph(
            nodes[::-1],
            name,
            [_declared(self._source, source)],
            [_declared(*output) for output in outputs.items()],
            [one for one in self._constants.values() if one.name in needed],
        )

    def _constant(self, array: np.ndarray) -> str:
        key = array.dtype, array.shape, array.tobytes()  # Equal constants are stored once.
        if key not in self._constants:
            name = f"constant_{len(self._constants)}"
            self._constants[key] = numpy_helper.from_array(array, name)
        return self._constants[key].name


def _declared(name: str, tensor: Any) -> onnx.ValueInfoProto:
    shape = [int(n) if is_fixed(n) else str(n) for n in tensor.shape]
    return helper.make_tensor_value_info(name, element_type(tensor.dtype), shape)
