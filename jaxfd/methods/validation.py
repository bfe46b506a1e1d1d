"""The scores by which a task's checkpoints and settings are chosen."""

from collections.abc import Callable, Sequence

from jaxfd.data.windows import Grid, sample_windows, window_labels
from jaxfd.evaluation.metrics import cross_entropy, mutual_information
from jaxfd.evaluation.scoring import Predict, predict_batches, window_batches
from jaxfd.types import PyTree, Recording, Task

MOST_VALIDATED = 4096  # Windows.


def validator(task: Task, grid: Grid, predict: Predict) -> Callable[[PyTree], dict[str, float]]:
    """Returns a function from fitted parameters to their `accuracy` and `loss`.

    The accuracy is on the validation data. So is the loss, unless the task has a target: then it
    is the negated mutual information between its windows and their predicted classes.
    """
    windows = some_windows(task.validation, grid, MOST_VALIDATED)
    labels = window_labels(windows, task.classes, grid)
    batches = list(window_batches(windows, grid))
    target = list(window_batches(some_windows(task.target, grid, 512), grid)) if task.target else []

    def validate(params: PyTree) -> dict[str, float]:
        logits, _ = predict_batches(predict, params, batches)
        if target:
            loss = -mutual_information(predict_batches(predict, params, target)[0])
        else:
            loss = cross_entropy(labels, logits, balanced=True)
        return {"loss": loss, "accuracy": float((logits.argmax(1) == labels).mean())}

    return validate


def some_windows(stretches: Sequence[Recording], grid: Grid, most: int) -> list[Recording]:
    """Returns fewer than `most` where windows are large, so that any set costs about the same."""
    numbers = grid.window * stretches[0].signal.shape[1]
    return sample_windows(stretches, grid, min(most, 2**25 // numbers))
