from functools import cache, partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax.traverse_util import flatten_dict, unflatten_dict
from ml_collections import ConfigDict

from jaxfd.errors import UserError
from jaxfd.layers.batch_axis import AXIS
from jaxfd.layers.isoconv import fold
from jaxfd.models.registry import MODELS, build_model

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)
LABELS = np.arange(8) % 3
PAPER = {"depth": 4, "width": 64, "kernel_size": 9, "activation": "mish"}
PAPER |= {"branches": "swin+resnet+cnn", "attention": "gam", "bands": 1}
SMALL = {"depth": 2, "width": 8, "activation": "rrelu"}  # RReLU draws random numbers.
QUICK = {"xla_backend_optimization_level": 0}  # Fuses as usual, and compiles sooner.


def build(name, *shape, classes=3, **settings):
    return build_model(ConfigDict({"name": name, **PAPER, **settings}), classes, shape)


def shapes(model, *shape):
    x = jax.ShapeDtypeStruct(shape, jnp.float32)
    return jax.eval_shape(lambda x: model.init_with_output(KEY, x, train=False), x)


@cache
def example(name):
    """A small network, random variables, and inputs with two channels."""
    rng, shape = np.random.default_rng(0), {"wdcnn": (1301,), "ssgnet": (32, 32)}.get(name, (101,))
    settings = {"activation": "hardswish", "bands": 3} if name == "ssgnet" else SMALL
    model, _ = build(name, *shape, **settings)
    x = (rng.normal(size=(len(LABELS), *shape, 2)).T * (1 + LABELS)).T

    def draw(path, leaf):
        spread = np.prod(leaf.shape[:-1]) ** -0.5 if leaf.ndim > 1 else 0.1
        return np.float32(rng.normal(path[-1].key in ("scale", "var"), spread, leaf.shape))

    return model, jax.tree.map_with_path(draw, shapes(model, *x.shape)[1]), np.float32(x)


def training_pass(model, variables, x, labels):
    """Returns the gradients, the prediction and the new statistics."""

    def loss(params):
        out, updated = model.apply(
            variables | {"params": params},
            x,
            train=True,
            mutable="batch_stats",
            rngs={"dropout": KEY},
        )
        losses = optax.softmax_cross_entropy_with_integer_labels(out.logits, labels)
        return losses.mean(), (out, updated)

    grads, (out, updated) = jax.grad(loss, has_aux=True)(variables["params"])
    return flatten_dict(grads, sep="/"), out, updated


def run(function, *arguments):
    return jax.device_get(jax.jit(function, compiler_options=QUICK)(*arguments))


@cache
def whole_batch(name):
    model, variables, x = example(name)
    return run(partial(training_pass, model), variables, x, LABELS)


def vector(tree):
    return np.concatenate([np.zeros(0), *map(np.ravel, jax.tree.leaves(tree))])


@pytest.mark.parametrize("name", MODELS)
def test_every_weight_gets_a_gradient(name):
    grads, _, _ = whole_batch(name)
    assert np.isfinite(vector(grads)).all()
    # Batch norm cancels the bias before it.
    assert all(np.abs(one).max() > 1e-6 for path, one in grads.items() if "bias" not in path)


@pytest.mark.parametrize("name", MODELS)
def test_dividing_the_batch_changes_nothing(name):
    model, variables, x = example(name)
    divided = jax.vmap(partial(training_pass, model), (None, 0, 0), axis_name=AXIS)
    grads, out, stats = run(divided, variables, x.reshape(2, 4, *x.shape[1:]), LABELS.reshape(2, 4))
    joined = jax.tree.map(lambda a: a.mean(0), grads), out, jax.tree.map(lambda a: a[1], stats)
    for actual, expected in zip(map(vector, joined), map(vector, whole_batch(name)), strict=True):
        assert np.linalg.norm(actual - expected) <= 1e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("name", MODELS)
def test_bfloat16_gradients_follow_float32(name):
    model, variables, x = example(name)
    outcome = run(partial(training_pass, model), variables, x.astype(jnp.bfloat16), LABELS)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(outcome)} == {"float32"}
    actual, expected = vector(outcome[0]), vector(whole_batch(name)[0])
    sizes = np.linalg.norm(actual), np.linalg.norm(expected)
    assert 0.9 < actual @ expected / np.prod(sizes) < 1
    assert sizes[0] == pytest.approx(sizes[1], rel=0.1)


@pytest.mark.parametrize("name", MODELS)
def test_layers_keep_bfloat16_and_take_spectrograms(name):
    model, folded = build(name, 1025, 9, **SMALL)
    assert hash(model) == hash(build(name, 1025, 9, **SMALL)[0])
    dtypes = {}

    def note(call, args, kwargs, context):
        y = call(*args, **kwargs)
        if context.method_name == "__call__" and context.module.name not in (None, "activation"):
            dtypes[context.module.name] = jax.tree.leaves(y)[0].dtype
        return y

    def predict(x):
        with nn.intercept_methods(note):
            variables = model.init(KEY, x, train=False)
        return folded.apply(fold(variables), x, train=False)

    out = jax.eval_shape(predict, jax.ShapeDtypeStruct((5, 1025, 9, 2), jnp.bfloat16))
    assert (out.logits.shape, len(out.features), out.features.ndim) == ((5, 3), 5, 2)
    wide = {layer for layer, dtype in dtypes.items() if dtype != jnp.bfloat16}
    assert wide - {"dropout"} == {"head"}  # Both act on the pooled features.


@pytest.mark.parametrize("name", ["wdcnn", "resnet18"])
def test_the_pytorch_twin_has_the_same_logits_and_gradients(name):
    torch, twins = pytest.importorskip("torch"), pytest.importorskip("torch_baselines")
    _, variables, x = example(name)
    network, names = twins.wdcnn(2, 3, 64) if name == "wdcnn" else twins.resnet18(2, 3)
    theirs = twins.parameters_by_flax_path(network.double(), names)
    ours = flatten_dict(variables["params"], sep="/")
    assert ours.keys() == theirs.keys()
    for path, param in theirs.items():
        assert param.shape == ours[path].T.shape
        param.data.copy_(torch.tensor(ours[path].T))
    logits = network.train()(torch.tensor(x).double().mT)
    torch.nn.functional.cross_entropy(logits, torch.tensor(LABELS)).backward()

    grads, out, _ = whole_batch(name)
    np.testing.assert_allclose(out.logits, logits.detach(), atol=1e-4)
    for path, param in theirs.items():
        expected = param.grad.numpy().T
        assert np.linalg.norm(grads[path] - expected) < 1e-3 * np.linalg.norm(expected) + 1e-5, path


def test_ssgnets_twin_has_the_same_logits_gradients_and_statistics():
    torch, twin = pytest.importorskip("torch"), pytest.importorskip("torch_ssgnet")
    (model, variables, x), (grads, out, stats) = example("ssgnet"), whole_batch("ssgnet")
    images = torch.tensor(x).double().movedim(-1, 1)
    evaluated = run(partial(model.apply, train=False), variables, x).logits
    grads = twin.state_dict_from_flax({"params": unflatten_dict(grads, sep="/")})
    kept = torch.tensor(out.features != 0) / 0.9

    for fused in False, True:
        network = twin.SSGNet(2, 3, x.shape[1:3], model.bands, fused).double()
        network.load_state_dict(twin.state_dict_from_flax(variables))
        np.testing.assert_allclose(evaluated, network.eval()(images).detach(), atol=1e-4)

        network.dropout.forward = kept.mul
        logits = network.train()(images)
        torch.nn.functional.cross_entropy(logits, torch.tensor(LABELS)).backward()
        np.testing.assert_allclose(out.logits, logits.detach(), atol=1e-4)
        for path, param in network.named_parameters():
            assert (grads[path] - param.grad).norm() < 1e-3 * param.grad.norm() + 1e-5, path
        for path, ours in twin.state_dict_from_flax(stats).items():
            # PyTorch's running variance divides by n - 1.
            np.testing.assert_allclose(ours, network.state_dict()[path], 5e-3, 1e-5, err_msg=path)


def count(tree):
    return sum(leaf.size for leaf in jax.tree.leaves(tree))


def test_ssgnets_parameter_counts():
    _, variables = shapes(build("ssgnet", 64, 64, classes=10)[0], 1, 64, 64, 1)
    counts = {part: count(params) for part, params in variables["params"].items()}
    assert counts == {"swin": 301_026, "resnet": 72_432, "cnn": 126_048, "head": 2_250}


@pytest.mark.parametrize(
    ("branches", "attention", "parts", "width"),
    [
        ("resnet", "gam", {"resnet"}, 64),
        ("cnn, swin", "none", {"swin", "cnn"}, 160),
        ("cnn+resnet+cnn", "sk", {"resnet", "cnn"}, 128),
    ],
)
def test_ssgnet_takes_any_branches_on_the_smallest_input(branches, attention, parts, width):
    model, _ = build("ssgnet", 8, 9, branches=branches, attention=attention, bands=5)
    out, variables = shapes(model, 2, 8, 9, 1)
    assert (variables["params"].keys(), out.features.shape) == ({*parts, "head"}, (2, 5 * width))
    assert ("attention" in variables["params"].get("cnn", ())) == (attention == "sk")


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ((5120,), {}, "input.transform=stft"),
        ((7, 64), {}, "at least 8 frames.*gets 7 frames"),
        ((64, 7), {}, "of 7 bins"),
        ((257, 512), {}, "at most 131,072"),
        ((64, 64), {"branches": ""}, "one or more of swin, resnet, cnn"),
        ((64, 64), {"branches": "swin+gam"}, "model.branches"),
        ((64, 64), {"attention": "GAM"}, "model.attention"),
        ((64, 64), {"activation": "swish"}, "model.activation"),
    ],
)
def test_ssgnet_refuses_unusable_settings(shape, settings, message):
    with pytest.raises(UserError, match=message):
        build("ssgnet", *shape, **settings)


BLOCKS = [(1, 64), (64, 128), (128, 256), (256, 512)]
CNN = sum(9 * i * o + 3 * o for i, o in BLOCKS) + 512 * 3
SIZES = {
    "cnn": CNN,
    "ca_cnn": CNN + sum(2 * o * o // 16 + o // 16 + o for _, o in BLOCKS),
    "msgf_cnn": CNN + sum((3 + 5) * i * o for i, o in BLOCKS),
    "gfac_cnn": CNN + sum(o * o + o - 9 * i * o * 3 // 4 for i, o in BLOCKS[1:]),
    "transformer": (32 + 1 + 64 + 2) * 128 + 4 * (12 * 128**2 + 13 * 128) + 129 * 3,
    "wdcnn": 64 * 16 + 3 * (16 * 32 + 32 * 64 + 2 * 64 * 64) + 2 * 340 + 193 * 100 + 101 * 3,
    "resnet18": 9 * 64
    + 4 * (3 * 64 * 64 + 2 * 64)
    + sum(4 * i * o + 9 * o * o + 10 * o for i, o in BLOCKS[1:])
    + 513 * 3,
}


@pytest.mark.parametrize("name", SIZES)
def test_parameter_counts(name):
    _, variables = shapes(build(name, 2048)[0], 1, 2048, 1)
    assert count(variables["params"]) == SIZES[name]


@pytest.mark.parametrize(
    ("name", "shortest"),
    [("wdcnn", 1024), ("transformer", 32), ("ca_cnn", 81), ("gfac_cnn", 81), ("msgf_cnn", 401)],
)
def test_the_shortest_input_works_and_a_shorter_one_is_refused(name, shortest):
    model, _ = build(name, shortest, kernel_size=1)
    assert shapes(model, 1, shortest, 1)[0].logits.shape == (1, 3)
    with pytest.raises(UserError, match=f"at least {shortest} samples.*gets {shortest - 1}"):
        build(name, shortest - 1, kernel_size=1)


@pytest.mark.parametrize(
    ("name", "length", "settings", "message"),
    [
        ("msgf_cnn", 2048, {"width": 4096}, "weights in a layer"),
        ("gfac_cnn", 2048, {"width": 6}, "multiple of 4, not 6"),
        ("ca_cnn", 2048, {"activation": "tanh"}, "model.activation"),
        ("transformer", 2**15 + 1, {}, "at most 32768"),
    ],
)
def test_unusable_settings_are_refused(name, length, settings, message):
    with pytest.raises(UserError, match=message):
        build(name, length, **settings)
