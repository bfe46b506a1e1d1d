"""Times configs/dann.py against its PyTorch twin. Run it on an idle machine.

python benchmarks/dann_speed.py [KEY=VALUE ...]          # one step
python benchmarks/dann_speed.py table [KEY=VALUE ...]    # whole commands: CWRU's 6 pairs x 3 seeds

Our step also cuts and augments the windows. The twin gets finished ones.
"""

import sys
from collections.abc import Callable

import torch_dann
from commands import compare_commands
from isonet_speed import compare_steps, versions
from ml_collections import ConfigDict
from torch_isonet import tensors

from jaxfd.config import load_config
from jaxfd.data.windows import Grid
from jaxfd.types import Task

TABLE = {
    "adapt.name": "contrastive",
    "data.name": "cwru",
    "data.source": "0|2|3",
    "data.target": "0|2|3",
    "num_seeds": 3,
}


def torch_step(config: ConfigDict, task: Task, compiled: bool) -> Callable[[], None]:
    grid = Grid.from_config(config.data)
    source, labels = tensors(task.train, task.classes, grid)
    target, _ = tensors(task.target, ("",), grid)
    network = torch_dann.Adaptation(source.shape[1], len(task.classes))
    return torch_dann.make_step(network, source, labels, target, config.train.batch_size, compiled)


if __name__ == "__main__":
    print(versions())
    overrides = dict(text.split("=") for text in sys.argv[1:] if text != "table")
    if "table" in sys.argv:
        compare_commands(TABLE | overrides, "sweeps/dann_pairs", "torch_dann.py")
    else:
        compare_steps(load_config("dann", overrides), torch_step, rounds=5)
