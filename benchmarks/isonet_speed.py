"""Times full-size ISONet against its PyTorch twin, side by side. Run it on an idle machine.

python benchmarks/isonet_speed.py step       # steady state
python benchmarks/isonet_speed.py command    # whole commands, with start-up and compilation
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.

import jax
import numpy as np
import torch
import torch_isonet
from commands import compare_commands
from ml_collections import ConfigDict

from jaxfd.config import load_config
from jaxfd.data import device_feed
from jaxfd.data.batches import make_plan
from jaxfd.data.windows import Grid
from jaxfd.dsp.augment import Augmentation
from jaxfd.experiments.material import Loader
from jaxfd.methods.network import programs
from jaxfd.methods.registry import build_method
from jaxfd.training.stepper import Stepper
from jaxfd.types import Task


def jaxfd_steps(config: ConfigDict, task: Task) -> Callable[[], object]:
    """The engine's own loop, which also cuts and augments the windows."""
    _, shapes, rates, _ = build_method(config, len(task.classes)).fit.args
    recipe, limits = shapes.recipe, Augmentation(**config.augment)
    initialise, spread = programs(shapes, "device")
    fitted = recipe.front_end.fit(task.train, Grid.from_config(config.data))
    plan = make_plan(task.train, task.classes, fitted, limits, balanced=True, target=task.target)
    state, keys = jax.device_get(initialise(np.zeros(1, np.uint32), fitted))
    with device_feed.supply(recipe, plan, task.train + task.target, keys.data) as supply:
        stepper = Stepper(spread, supply, keys, rates)
    stepper.start(state)
    return partial(stepper.take, config.train.log_every)


def torch_step(config: ConfigDict, task: Task, compiled: bool) -> Callable[[], None]:
    model = config.model
    sizes = model.depth, model.width, model.kernel_size
    network = torch_isonet.ISONet(1, len(task.classes), *sizes, plain=model.name == "cnn")
    data = torch_isonet.tensors(task.train, task.classes, Grid.from_config(config.data))
    network.to(torch_isonet.DEVICE)
    return torch_isonet.make_step(network, *data, config.train.batch_size, compiled)[0]


def compare_steps(
    config: ConfigDict, twin: Callable[[ConfigDict, Task, bool], Callable[[], None]], rounds: int
) -> None:
    """Prints each side's median time a step, over rounds in which the sides alternate."""
    (split,) = Loader().material(config).splits
    count = config.train.log_every

    def repeat(step: Callable[[], None]) -> None:
        for _ in range(count):
            step()
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    sides = {
        "jaxfd": jaxfd_steps(config, split.task),
        "PyTorch, eager": partial(repeat, twin(config, split.task, False)),
        "PyTorch, compiled": partial(repeat, twin(config, split.task, True)),
    }
    timings = [{name: seconds(run) for name, run in sides.items()} for _ in range(1 + rounds)]
    medians = {name: statistics.median(one[name] for one in timings[1:]) for name in sides}
    for name, value in medians.items():
        print(f"{name:18} {1e3 * value / count:8.2f} ms a step  {value / medians['jaxfd']:5.2f}x")


def seconds(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def versions() -> str:
    return f"JAX {jax.__version__}, PyTorch {torch.__version__}, {jax.devices()[0].device_kind}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("step", "command"))
    parser.add_argument("overrides", nargs="*", help="config values as KEY=VALUE")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    overrides = dict(text.split("=") for text in arguments.overrides)
    print(versions())
    if arguments.what == "command":
        return compare_commands(overrides)
    compare_steps(load_config("isonet", overrides), torch_step, arguments.rounds)


if __name__ == "__main__":
    main()
