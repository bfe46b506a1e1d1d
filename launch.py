"""Runs an experiment: python launch.py --config=configs/isonet.py"""

import sys

from jaxfd.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
