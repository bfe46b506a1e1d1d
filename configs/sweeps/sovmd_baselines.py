"""SoVMD against other decompositions, other entropies, and classifiers of raw windows.

python launch.py --config=configs/sweeps/sovmd_baselines.py --config.data.name=cwru
"""

from jaxfd.sweep import Sweep, grid


def get_config(variant: str = "paper") -> Sweep:
    points = [
        *grid({"sovmd.decomposition": ["sovmd", "vmd", "emd"]}),
        *grid({"sovmd.entropy": ["sample", "permutation"]}),
        *grid({"method": ["svm", "ann"]}),
    ]
    return Sweep(f"sovmd:{variant}", points, {"num_seeds": 3})
