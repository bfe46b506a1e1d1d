"""Times the ARMA features against statsmodels' two fits. Run it on an idle machine.

python benchmarks/arma_speed.py

Our side computes all the features, and statsmodels only the coefficients, which are compared.
"""

import warnings

import numpy as np
from entropy_speed import SHAPES, compare, each, print_heading, signals
from statsmodels.regression.linear_model import burg, yule_walker

from jaxfd.dsp.autoregression import arma_features, arma_features_by_order

ORDER, HIGHEST = 32, 40


def coefficients(features: np.ndarray, order: int) -> np.ndarray:
    """Returns both methods' coefficients, which begin each one's columns."""
    features, second = np.asarray(features), 2 * order + 1
    return np.concatenate([features[..., :order], features[..., second : second + order]], axis=-1)


def peer(x: np.ndarray, order: int, width: int) -> np.ndarray:
    padded = np.zeros((2, width))
    padded[:, :order] = yule_walker(x, order, method="mle")[0], burg(x, order)[0]
    return -padded.ravel()


def main() -> None:
    warnings.simplefilter("ignore", FutureWarning)  # Of statsmodels' return types.
    print_heading()
    for shape in SHAPES:
        compare(
            f"order {ORDER}",
            lambda x: coefficients(arma_features(x, order=ORDER), ORDER),
            each(lambda x: peer(x, ORDER, ORDER)),
            signals(shape),
            rows=shape[0],
        )
        compare(
            f"every order to {HIGHEST}, one fit each",
            lambda x: coefficients(arma_features_by_order(x, order=HIGHEST), HIGHEST),
            each(lambda x: [peer(x, order, HIGHEST) for order in range(1, HIGHEST + 1)]),
            signals(shape),
            rows=8,
        )


if __name__ == "__main__":
    main()
