import jax
import numpy as np
import optax
import pytest

from jaxfd.layers.isoconv import fold
from jaxfd.models.isonet import ISONet
from jaxfd.training.optimizers import scale_by_adan

KEY = jax.random.key(0)


def count(variables):
    return sum(leaf.size for leaf in jax.tree.leaves(variables["params"]))


def disturbed(model, x):
    """Variables as after training: no factor is zero, and no statistic is at its start."""
    rng = np.random.default_rng(0)
    variables = jax.jit(lambda: model.init(KEY, x, train=False))()
    return jax.tree.map(
        lambda leaf: np.float32(leaf + rng.normal(size=leaf.shape) * (leaf.std() or 0.1)),
        jax.device_get(variables),
    )


def test_sizes_are_the_papers():
    shapes = jax.eval_shape(lambda: ISONet(3).init(KEY, np.zeros((1, 2048, 1), "f4"), train=False))
    assert count(shapes) == 1_589_649
    assert count(jax.eval_shape(fold, shapes)) == 1_553_280


def test_folded_and_unfolded_logits_agree():
    x = np.random.default_rng(1).normal(size=(4, 2048, 1)).astype("f4")
    variables = disturbed(ISONet(3), x)
    unfolded = jax.jit(lambda v: ISONet(3).apply(v, x, train=False))(variables)
    folded = jax.jit(lambda v: ISONet(3, plain=True).apply(v, x, train=False))(fold(variables))
    assert np.abs(unfolded.logits).max() > 0.1
    assert unfolded.features.shape == (4, 512)
    np.testing.assert_allclose(folded.logits, unfolded.logits, atol=1e-5, rtol=0)


@pytest.mark.parametrize(("depth", "size"), [(1, 1), (3, 4), (5, 3)])
def test_shortest_window_is_the_least_that_works(depth, size):
    model = ISONet(2, depth=depth, width=2, kernel_size=size)

    def logits(length):
        x = np.zeros((1, length, 1), "f4")
        return jax.eval_shape(lambda: model.init_with_output(KEY, x, train=False)[0].logits)

    assert logits(model.shortest_window).shape == (1, 2)
    with pytest.raises(ValueError, match="empty"):
        logits(model.shortest_window - 1)


def test_the_pytorch_twin_has_the_same_logits_and_gradients():
    torch, twin = pytest.importorskip("torch"), pytest.importorskip("torch_isonet")
    x = np.random.default_rng(1).normal(size=(6, 1501, 2)).astype("f4")
    labels = np.arange(6) % 3
    model = ISONet(3, width=32)
    variables = disturbed(model, x)
    network = twin.ISONet(2, 3, width=32).double()
    assert not network.load_state_dict(twin.state_dict_from_flax(variables), False).unexpected_keys
    inputs = torch.tensor(x).double().transpose(1, 2)

    logits = jax.jit(lambda: model.apply(variables, x, train=False).logits)()
    np.testing.assert_allclose(logits, network.eval()(inputs).detach(), rtol=1e-4, atol=1e-4)

    def loss(params):
        out, _ = model.apply(variables | {"params": params}, x, train=True, mutable="batch_stats")
        return optax.softmax_cross_entropy_with_integer_labels(out.logits, labels).mean()

    grads = twin.state_dict_from_flax({"params": jax.jit(jax.grad(loss))(variables["params"])})
    torch.nn.functional.cross_entropy(network.train()(inputs), torch.tensor(labels)).backward()
    for name, param in network.named_parameters():
        np.testing.assert_allclose(grads[name], param.grad, atol=5e-5, rtol=1e-3, err_msg=name)


def test_the_twins_optimiser_is_the_same_adan():
    torch, twin = pytest.importorskip("torch"), pytest.importorskip("torch_isonet")
    theirs, ours = torch.zeros(7), np.zeros(7, "f4")
    optimizer, adan = twin.Adan([theirs], 0.1), scale_by_adan()
    state = adan.init(ours)
    for gradient in np.random.default_rng(0).normal(size=(10, 7)).astype("f4"):
        optimizer.step([torch.tensor(gradient)])
        direction, state = adan.update(gradient, state)
        ours = ours - 0.1 * direction
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
