"""The contrastive DANN in PyTorch: the peer that the benchmark times and a test compares with.

As a command, it trains configs/dann.py on each pair of conditions and each seed in turn, less
augmentation, schedules, the check, checkpoints and logging:

    python benchmarks/torch_dann.py eager|compiled 'data.source=A|B' 'data.target=A|B' [KEY=VALUE]
"""

import copy
import math
import sys
from collections.abc import Callable
from itertools import product

import torch
from ml_collections import ConfigDict
from torch import nn
from torch.nn import functional
from torch_isonet import Windows, tensors, tuned

from jaxfd.config import load_config
from jaxfd.data.datasets import load_dataset
from jaxfd.data.domain_splits import make_domain_splits
from jaxfd.data.domains import find_domains
from jaxfd.data.windows import Grid


class Encoder(nn.Module):
    """[batch, channels, time] -> logits and features"""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        for index, sizes in enumerate(((channels, 32, 12), (32, 64, 3), (64, 64, 3))):
            self.add_module(f"conv{index}", nn.Conv1d(*sizes))
            self.add_module(f"norm{index}", nn.BatchNorm1d(sizes[1]))
        self.head = nn.Linear(64, classes)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        for index in range(3):
            x = getattr(self, f"norm{index}")(getattr(self, f"conv{index}")(x))
            x = functional.max_pool1d(x.relu_(), 2)
        features = x.mean(-1)
        return self.head(features), features


class Head(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(64, 64), nn.Linear(64, outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.output(self.hidden(x).relu())


class Adaptation(nn.Module):
    """The whole loss of configs/dann.py, with each domain's own batch norm and the fallback."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.adapted, self.source_only = Encoder(channels, classes), Encoder(channels, classes)
        self.losses = nn.ModuleDict({"discriminator": Head(1), "projector": Head(32)})

    def forward(
        self, source: torch.Tensor, labels: torch.Tensor, target: torch.Tensor, ramp: torch.Tensor
    ) -> torch.Tensor:
        """Each domain is [windows, 2 views, channels, time]."""
        source_logits, source_features = self.adapted(source.flatten(0, 1))
        target_logits, target_features = self.adapted(target.flatten(0, 1))
        features, count = torch.cat([source_features, target_features]), len(labels)
        loss = functional.cross_entropy(source_logits, labels.repeat_interleave(2))
        loss = loss + functional.cross_entropy(self.source_only(source[:, 1])[0], labels)

        weak = features[::2]
        scores = self.losses["discriminator"]((1 + ramp) * weak.detach() - ramp * weak)[:, 0]
        is_source = (torch.arange(2 * count, device=labels.device) < count).float()
        loss = loss + functional.binary_cross_entropy_with_logits(scores, is_source)

        confidence, guesses = target_logits[::2].detach().softmax(1).max(1)
        alone = -1 - torch.arange(count, device=labels.device)
        groups = torch.cat([labels, guesses.where(confidence >= 0.9, alone)]).repeat_interleave(2)
        unit = functional.normalize(self.losses["projector"](features))
        itself = torch.eye(len(unit), dtype=torch.bool, device=labels.device)
        shares = (unit @ unit.T / 0.1).masked_fill(itself, -1e9).log_softmax(1)
        partners = (groups[:, None] == groups) & ~itself
        contrast = -((shares * partners).sum(1) / partners.sum(1)).mean()

        return loss + ramp * (0.5 * contrast - information(target_logits))


def information(logits: torch.Tensor) -> torch.Tensor:
    logs = logits.log_softmax(1)
    return (logs.exp() * (logs - logs.logsumexp(0) + math.log(len(logs)))).sum(1).mean()


def make_step(
    network: Adaptation,
    source: torch.Tensor,
    labels: torch.Tensor,
    target: torch.Tensor,
    batch_size: int,
    compiled: bool,
) -> Callable[[], None]:
    """Returns a function that takes one AdamW step. Both views of a window are the same."""
    network.to(source.device)
    optimizer = torch.optim.AdamW(
        network.parameters(), 1e-2, weight_decay=1e-4, fused=True, capturable=source.is_cuda
    )
    forward = torch.compile(network) if compiled else network
    ramp = torch.tensor(0.5, device=source.device)

    def step() -> None:
        ours, theirs = (
            torch.randint(len(one), (batch_size, 1), device=one.device).expand(-1, 2)
            for one in (source, target)
        )
        optimizer.zero_grad()
        forward(source[ours], labels[ours[:, 0]], target[theirs], ramp).backward()
        optimizer.step()

    return tuned(step, capture=compiled and source.is_cuda)


def train(
    config: ConfigDict,
    network: Adaptation,
    step: Callable[[], None],
    target: torch.Tensor,
    test: Windows,
) -> float:
    """Keeps the weights that say most about the target, and returns their test accuracy."""
    encoder = network.adapted

    @torch.no_grad()
    def logits(windows: torch.Tensor) -> torch.Tensor:
        encoder.eval()
        scores = encoder(windows)[0]
        encoder.train()
        return scores

    most, best = -math.inf, encoder.state_dict()
    for number in range(1, config.train.steps + 1):
        step()
        if number % config.train.eval_every == 0 or number == config.train.steps:
            score = information(logits(target[:: -(-len(target) // 512)])).item()
            if score > most:
                most, best = score, copy.deepcopy(encoder.state_dict())
    encoder.load_state_dict(best)
    return (logits(test[0]).argmax(1) == test[1]).float().mean().item()


def main(mode: str, *overrides: str) -> None:
    settings = dict(text.split("=") for text in overrides)
    settings.pop("adapt.name", None)
    pairs = product(*(settings.pop(key).split("|") for key in ("data.source", "data.target")))
    config = load_config("dann", settings)
    grid, dataset = Grid.from_config(config.data), load_dataset(config.data)
    for config.data.source, config.data.target in ((a, b) for a, b in pairs if a != b):
        (split,) = make_domain_splits(find_domains(dataset, config.data), config.split.by, grid)
        task = split.task
        source, test = (tensors(part, task.classes, grid) for part in (task.train, split.test))
        target, _ = tensors(task.target, ("",), grid)
        for seed in range(config.num_seeds):  # All share one compilation.
            torch.manual_seed(seed)
            network = Adaptation(target.shape[1], len(task.classes))
            step = make_step(network, *source, target, config.train.batch_size, mode == "compiled")
            accuracy = train(config, network, step, target, test)
            print(f"{config.data.source} to {config.data.target}, seed {seed}: {accuracy:.2%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
