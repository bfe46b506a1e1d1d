import jax
import numpy as np
import optax
import pytest

from jaxfd.config import load_config
from jaxfd.training.optimizers import OPTIMIZERS, Optimizer, Rates

RATE = 0.01


def settings(name, decay=0.0, rate=RATE):
    return Optimizer(name, "constant").at(Rates(rate, decay, 20))


def problem(shape):
    rng = np.random.default_rng(0)
    return rng.normal(size=shape).astype("f4"), rng.normal(size=(20, *shape)).astype("f4")


def follow(optimizer, weights, gradients):
    state, update = optimizer.init(weights), jax.jit(optimizer.update)
    for gradient in gradients:
        updates, state = update(gradient, state, weights)
        weights = optax.apply_updates(weights, updates)
    return np.asarray(weights)


def test_adan_follows_the_papers_equations():
    start, gradients = problem((5,))
    theta, m, v, n, last = start.astype(float), 0, 0, 0, gradients[0]
    for t, g in enumerate(gradients, 1):
        d, last = g - last, g
        m = 0.98 * m + 0.02 * g
        v = 0.92 * v + 0.08 * d
        n = 0.99 * n + 0.01 * (g + 0.92 * d) ** 2
        step = (m / (1 - 0.98**t) + 0.92 * v / (1 - 0.92**t)) / (np.sqrt(n / (1 - 0.99**t)) + 1e-8)
        theta = (theta - RATE * step) / (1 + RATE * 3)
    np.testing.assert_allclose(follow(settings("adan", 3.0), start, gradients), theta, atol=1e-5)


@pytest.mark.parametrize("shape", [(6,), (4, 6), (5, 3, 4)])
@pytest.mark.parametrize(
    ("name", "decay"),
    [("adan", 0.5), ("came", 0.5), ("adadelta", 0), ("adamax", 0), ("adabelief", 0), ("adam", 0.5)],
)
def test_trajectory_matches_pytorch(name, decay, shape):
    torch, extra = pytest.importorskip("torch"), pytest.importorskip("pytorch_optimizer")
    theirs = {
        "adan": extra.Adan,
        "came": extra.CAME,
        "adadelta": torch.optim.Adadelta,
        "adamax": torch.optim.Adamax,
        "adabelief": extra.AdaBelief,
        "adam": torch.optim.AdamW,
    }[name]
    start, gradients = problem(shape)
    weights = torch.nn.Parameter(torch.tensor(start.T.copy()))  # PyTorch's axes are reversed.
    optimizer = theirs([weights], lr=RATE, weight_decay=decay)
    for gradient in gradients:
        weights.grad = torch.tensor(gradient.T.copy())
        optimizer.step()
    moved = follow(settings(name, decay), start, gradients) - start
    expected = weights.detach().numpy().T - start
    np.testing.assert_allclose(moved, expected, rtol=1e-3, atol=2e-3 * np.abs(expected).max())


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("shape", [(), (1, 3, 2)])
def test_zero_gradients_move_nothing(name, shape):
    start, gradients = problem(shape)
    np.testing.assert_array_equal(follow(settings(name), start, 0 * gradients), start)


def test_the_papers_rate_drops_tenfold_every_60_of_200_epochs():
    config = load_config("isonet:paper")
    optimizer, epoch = Optimizer("adan", config.optimizer.schedule), config.train.steps // 200
    steps = np.array([0, 60 * epoch - 1, 60 * epoch, 120 * epoch, 199 * epoch])
    rates = optimizer.learning_rate(Rates.from_config(config), steps)
    np.testing.assert_allclose(rates, [5e-4, 5e-4, 5e-5, 5e-6, 5e-7], rtol=1e-5)


@pytest.mark.parametrize("steps", [1, 2, 19, 20, 800])
def test_cosine_schedule_reaches_its_peak_and_never_stands_still(steps):
    rates = Optimizer("adan", "cosine").learning_rate(Rates(RATE, 0, steps), np.arange(steps))
    warmup = steps // 20
    expected = optax.warmup_cosine_decay_schedule(RATE / (warmup + 1), RATE, warmup, steps)
    np.testing.assert_allclose(rates, expected(np.arange(steps)), atol=1e-8)
    assert rates.min() > 0
    assert rates.max() == pytest.approx(RATE)
