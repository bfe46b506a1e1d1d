"""`jaxfd finetune`."""

import argparse
from pathlib import Path

from jaxfd.commands import train


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser(
        "finetune",
        help="train a run's network further on a new machine",
        description=(
            "Fine-tunes a trained network on a few labelled recordings, and makes a new run. That "
            "knows the folder's classes, new ones too, and no others. The same command resumes."
        ),
        epilog="Set any key of the config with --config.KEY=VALUE, as in --config.train.steps=300.",
        allow_abbrev=False,
    )
    parser.add_argument("base", metavar="RUN", help="a network's run, or one of its trials")
    parser.add_argument(
        "folder", metavar="FOLDER", help="a subfolder for each class, or a manifest"
    )
    parser.add_argument(
        "--workdir", type=Path, help="the new run's folder (default: runs/finetune-<hash>)"
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    with train.stopping_at_once():
        from jaxfd.config import with_overrides
        from jaxfd.experiments.base import tuning_config

        config = with_overrides(
            tuning_config(arguments.base, arguments.folder), arguments.overrides
        )
        train.prepare()
        train.lead(config, "finetune", arguments.workdir, arguments.json)
