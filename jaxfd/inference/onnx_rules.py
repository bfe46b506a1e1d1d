"""How each JAX primitive that the networks use is spelled in ONNX.

A rule takes the graph, the equation and its inputs, and returns its output or a list of them.
It raises `NotImplementedError` for a form of its primitive that it does not cover.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from jax.extend.core import JaxprEqn

from jaxfd.inference.onnx_graph import Graph, Value, element_type, integers, is_fixed

OPSET = 18

_Rule = Callable[..., Value | list[Value]]
_ONE = np.ones((), np.float32)

_SAME_MEANING = {
    "abs": "Abs",
    "add": "Add",
    "and": "And",
    "div": "Div",
    "eq": "Equal",
    "erf": "Erf",
    "exp": "Exp",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "log": "Log",
    "logistic": "Sigmoid",
    "lt": "Less",
    "max": "Max",
    "min": "Min",
    "mul": "Mul",
    "neg": "Neg",
    "not": "Not",
    "or": "Or",
    "pow": "Pow",
    "sign": "Sign",
    "sqrt": "Sqrt",
    "sub": "Sub",
    "tanh": "Tanh",
}


def _shapes(variables: Sequence[Any]) -> list[tuple[Any, ...]]:
    return [one.aval.shape for one in variables]


def _require(condition: object, form: str) -> None:
    if not condition:
        raise NotImplementedError(form)


def _operator(name: str, graph: Graph, equation: JaxprEqn, *inputs: Value) -> Value:
    return graph.add(name, *inputs)


def _reduce_precision(graph: Graph, equation: JaxprEqn, x: Value) -> Value:
    _require(equation.params["mantissa_bits"] >= np.finfo(np.float32).nmant, "below float32")
    return x


def _integer_pow(graph: Graph, equation: JaxprEqn, x: Value) -> Value:
    return graph.add("Pow", x, np.array(equation.params["y"], np.float32))


def _convert(graph: Graph, equation: JaxprEqn, x: Value) -> Value:
    return graph.add("Cast", x, to=element_type(equation.params["new_dtype"]))


def _select(graph: Graph, equation: JaxprEqn, which: Value, *cases: Value) -> Value:
    _require(len(cases) == 2, "of more than two cases")
    return graph.add("Where", which, cases[1], cases[0])


def _reduce(name: str, graph: Graph, equation: JaxprEqn, x: Value) -> Value:
    axes = integers(equation.params["axes"])
    return graph.add(name, x, axes, keepdims=0, noop_with_empty_axes=1)


def _arg_reduce(name: str, graph: Graph, equation: JaxprEqn, x: Value) -> Value:
    places = graph.add(name, x, axis=int(equation.params["axes"][0]), keepdims=0)
    return graph.add("Cast", places, to=element_type(equation.params["index_dtype"]))


def _reshape(graph: Graph, equation: JaxprEqn, x: Value) -> Value:
    return graph.reshape(x, _shapes(equation.outvars)[0])


def _broadcast(graph: Graph, equation: JaxprEqn, x: Value) -> Value:
    (before,), (after,) = _shapes(equation.invars), _shapes(equation.outvars)
    sizes = dict(zip(equation.params["broadcast_dimensions"], before, strict=True))
    aligned = tuple(sizes.get(axis, 1) for axis in range(len(after)))
    x = graph.reshape(x, aligned)
    if aligned == after:
        return x
    return graph.add("Expand", x, graph.add("Concat", *map(graph.size, after), axis=0))


def _concatenate(graph: Graph, equation: JaxprEqn, *parts: Value) -> Value:
    return graph.add("Concat", *parts, axis=int(equation.params["dimension"]))


def _stack(graph: Graph, equation: JaxprEqn, *parts: Value) -> Value:
    axis = int(equation.params["axis"])
    raised = (graph.add("Unsqueeze", one, integers([axis])) for one in parts)
    return graph.add("Concat", *raised, axis=axis)


def _unstack(graph: Graph, equation: JaxprEqn, x: Value) -> list[Value]:
    axis, count = int(equation.params["axis"]), len(equation.outvars)
    return [graph.add("Gather", x, integers(place), axis=axis) for place in range(count)]


def _split(graph: Graph, equation: JaxprEqn, x: Value) -> list[Value]:
    axis, sizes = equation.params["axis"], equation.params["sizes"]
    parts = zip(sizes, np.cumsum(sizes), strict=True)
    return [graph.slice(x, {axis: (end - size, end, 1)}) for size, end in parts]


def _reverse(graph: Graph, equation: JaxprEqn, x: Value) -> Value:
    backwards = -1, np.iinfo(np.int64).min, -1
    return graph.slice(x, dict.fromkeys(equation.params["dimensions"], backwards))


def _cut(graph: Graph, x: Value, shape: Sequence[Any], *bounds: Sequence[Any]) -> Value:
    """Slices by the starts, stops and steps of all axes."""
    every = enumerate(zip(*bounds, strict=True))
    cuts = {axis: cut for axis, cut in every if cut != (0, shape[axis], 1)}
    _require(all(is_fixed(shape[axis]) for axis in cuts), "along the batch")
    return graph.slice(x, cuts)


def _slice(graph: Graph, equation: JaxprEqn, x: Value) -> Value:
    (shape,), params = _shapes(equation.invars), equation.params
    steps = params["strides"] or [1] * len(shape)
    return _cut(graph, x, shape, params["start_indices"], params["limit_indices"], steps)


def _gather(graph: Graph, equation: JaxprEqn, x: Value, places: Value) -> Value:
    """Covers a slice, which JAX spells this way beside a symbolic batch, and `take`."""
    numbers, sizes = equation.params["dimension_numbers"], equation.params["slice_sizes"]
    (shape, listed), (result,) = _shapes(equation.invars), _shapes(equation.outvars)
    _require(not numbers.operand_batching_dims, "with batching axes")
    if isinstance(places, np.ndarray) and places.ndim == 1:
        given = dict(zip(numbers.start_index_map, places.tolist(), strict=True))
        starts = [given.get(axis, 0) for axis in range(len(shape))]
        stops = [start + size for start, size in zip(starts, sizes, strict=True)]
        return graph.reshape(_cut(graph, x, shape, starts, stops, [1] * len(shape)), result)

    axis, added = numbers.start_index_map[0], len(listed) - 1
    others = (*range(axis), *range(axis + added, len(result)))
    _require(
        numbers.start_index_map == numbers.collapsed_slice_dims == (axis,)
        and numbers.offset_dims == others
        and tuple(sizes) == (*shape[:axis], 1, *shape[axis + 1 :]),
        "along several axes",
    )
    return graph.add("Gather", x, graph.reshape(places, listed[:-1]), axis=int(axis))


def _pad(graph: Graph, equation: JaxprEqn, x: Value, filling: Value) -> Value:
    before, after, between = integers(equation.params["padding_config"]).T
    _require(not between.any(), "between elements")
    return graph.add("Pad", x, np.concatenate([before, after]), filling)


def _dot(graph: Graph, equation: JaxprEqn, *operands: Value) -> Value:
    """Brings the operands to [*shared, rows, summed] and [*shared, summed, columns]."""
    summed, shared = equation.params["dimension_numbers"]
    matrices = []
    for side, (x, shape) in enumerate(zip(operands, _shapes(equation.invars), strict=True)):
        free = [axis for axis in range(len(shape)) if axis not in (*summed[side], *shared[side])]
        inner = (summed[side], free) if side else (free, summed[side])
        groups = [*([axis] for axis in shared[side]), *inner]
        x = graph.transpose(x, [axis for group in groups for axis in group])
        sizes = [math.prod(shape[axis] for axis in group) for group in groups]
        matrices.append(x if all(len(one) == 1 for one in groups) else graph.reshape(x, sizes))
    return graph.reshape(graph.add("MatMul", *matrices), _shapes(equation.outvars)[0])


def _convolve(graph: Graph, equation: JaxprEqn, x: Value, kernel: Value) -> Value:
    params = equation.params
    _require({*params["lhs_dilation"], params["batch_group_count"]} == {1}, "in transposed form")
    of_input, of_kernel, of_output = params["dimension_numbers"]  # From ONNX's order of axes.
    y = graph.add(
        "Conv",
        graph.transpose(x, of_input),
        graph.transpose(kernel, of_kernel),
        strides=params["window_strides"],
        pads=integers(params["padding"]).T.ravel().tolist(),
        dilations=params["rhs_dilation"],
        group=params["feature_group_count"],
    )
    return graph.transpose(y, np.argsort(of_output).tolist())


RULES: dict[str, _Rule] = {
    **{primitive: partial(_operator, name) for primitive, name in _SAME_MEANING.items()},
    "argmax": partial(_arg_reduce, "ArgMax"),
    "argmin": partial(_arg_reduce, "ArgMin"),
    "broadcast_in_dim": _broadcast,
    "concatenate": _concatenate,
    "conv_general_dilated": _convolve,
    "convert_element_type": _convert,
    "copy": lambda graph, _, x: x,
    "dot_general": _dot,
    "erfc": lambda graph, _, x: graph.add("Sub", _ONE, graph.add("Erf", x)),
    "expm1": lambda graph, _, x: graph.add("Sub", graph.add("Exp", x), _ONE),
    "gather": _gather,
    "integer_pow": _integer_pow,
    "log1p": lambda graph, _, x: graph.add("Log", graph.add("Add", x, _ONE)),
    "ne": lambda graph, _, x, y: graph.add("Not", graph.add("Equal", x, y)),
    "pad": _pad,
    "reduce_max": partial(_reduce, "ReduceMax"),
    "reduce_min": partial(_reduce, "ReduceMin"),
    "reduce_precision": _reduce_precision,
    "reduce_sum": partial(_reduce, "ReduceSum"),
    "reshape": _reshape,
    "rev": _reverse,
    "rsqrt": lambda graph, _, x: graph.add("Reciprocal", graph.add("Sqrt", x)),
    "select_n": _select,
    "slice": _slice,
    "split": _split,
    "square": lambda graph, _, x: graph.add("Mul", x, x),
    "squeeze": _reshape,
    "stack": _stack,
    "stop_gradient": lambda graph, _, x: x,
    "transpose": lambda graph, equation, x: graph.transpose(x, equation.params["permutation"]),
    "unstack": _unstack,
}
