"""Writes a JAX function as an ONNX model, and runs one."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import onnx
import onnxruntime
from jax.extend.core import JaxprEqn, Literal

from jaxfd.errors import UserError
from jaxfd.inference.onnx_graph import Graph, Value, is_fixed
from jaxfd.inference.onnx_rules import OPSET, RULES

_INPUT = "windows"
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


def serialise(function: Callable, windows: Any, metadata: Mapping[str, Any]) -> bytes:
    """Translates a function from `windows`, a shape with a symbolic batch, to named arrays."""
    traced, outputs = jax.make_jaxpr(function, return_shape=True)(windows)
    graph = Graph(_INPUT)
    results = dict(zip(sorted(outputs), _translate(graph, traced, [_INPUT]), strict=True))
    for name, value in results.items():
        graph.add("Identity", value, output=name)
    last_first = dict(sorted(outputs.items(), reverse=True))  # Probabilities, then novelty.
    model = onnx.helper.make_model_gen_version(
        graph.finish("scores", windows, last_first),
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        producer_name="jaxfd",
    )
    onnx.helper.set_model_props(model, {key: json.dumps(one) for key, one in metadata.items()})
    return model.SerializeToString()


def runner(content: bytes) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """Opens a file's content as its users will."""
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda windows: dict(zip(names, session.run(names, {_INPUT: windows}), strict=True))


def _translate(graph: Graph, closed: Any, inputs: Sequence[Value]) -> list[Value]:
    """Adds a closed jaxpr's equations to the graph, and returns its outputs."""
    jaxpr = closed.jaxpr
    values: dict[Any, Value] = dict(zip(jaxpr.invars, inputs, strict=True))
    values.update(zip(jaxpr.constvars, map(np.asarray, closed.consts), strict=True))

    def read(atom: Any) -> Value:
        is_literal: bool = isinstance(atom, Literal)
        return np.asarray(atom.val, atom.aval.dtype) if is_literal else values[atom]

    for equation in jaxpr.eqns:
        results = _apply(graph, equation, [*map(read, equation.invars)])
        values.update(zip(equation.outvars, results, strict=True))
    return [*map(read, jaxpr.outvars)]


def _apply(graph: Graph, equation: JaxprEqn, inputs: list[Value]) -> list[Value]:
    name = equation.primitive.name
    if name in _CALLS:
        return _translate(graph, equation.params[_CALLS[name]], inputs)
    if _is_constant(equation, inputs):
        folded = equation.primitive.bind(*inputs, **equation.params)
        return [*map(np.asarray, jax.tree.leaves(folded))]
    try:
        if name not in RULES:
            raise NotImplementedError
        results = RULES[name](graph, equation, *inputs)
    except NotImplementedError as error:
        operation = f"{name} {error}".strip()
        raise UserError(
            f"This model uses JAX's {operation}, which jaxfd cannot write as ONNX. "
            "Export it as StableHLO."
        ) from None
    return results if isinstance(results, list) else [results]


def _is_constant(equation: JaxprEqn, inputs: list[Value]) -> bool:
    outputs: list[Any] = [one.aval for one in equation.outvars]
    fixed = all(is_fixed(size) for one in outputs for size in one.shape)
    return fixed and not any(isinstance(one, str) for one in inputs)
