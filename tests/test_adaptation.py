import json
from dataclasses import replace
from functools import partial

import chex
import jax
import numpy as np
import pytest
from helpers import finish, launch, recording
from stubs import LEVELS, use_levels, write_levels

from jaxfd.config import load_config
from jaxfd.data import device_feed, tfdata_feed
from jaxfd.data.batches import Recipe, make_plan
from jaxfd.data.front_end import FrontEnd
from jaxfd.data.windows import Grid
from jaxfd.dsp.augment import Augmentation
from jaxfd.errors import UserError
from jaxfd.experiments import material
from jaxfd.experiments.run import run_experiment
from jaxfd.experiments.sweeps import run_sweep
from jaxfd.methods.adaptation import Adaptation
from jaxfd.methods.alignments import ALIGNMENTS, Weights
from jaxfd.methods.check import checked
from jaxfd.methods.registry import build_method
from jaxfd.models.dann import Encoder
from jaxfd.models.registry import MODELS, build_model
from jaxfd.storage.files import read_model
from jaxfd.sweep import load_experiment
from jaxfd.training.step import Stage
from jaxfd.types import Batch, Dataset, Prediction

pytestmark = pytest.mark.slow

STAGE = Stage(0.5, Weights(1.0, 0.5, 1.0, 0.9))
RAMP = np.arange(40, dtype="f4")[:, None]
# Adadelta follows the gradient's size, so a sum over devices in place of a mean would show.
SETTINGS = {
    "data.name": "folder",
    "data.rate": 1000,
    "data.window": 64,
    "data.target": "fast",
    "optimizer.name": "adadelta",
    "optimizer.learning_rate": 1.0,
    "train.batch_size": 8,
    "train.eval_every": 5,
    "train.steps": 10,
}


def write_tones(folder, classes_in_target="abc"):
    """A class is a tone, a little off in each file. A target with all classes adds a loud hum."""
    rng, rows, time = np.random.default_rng(0), ["file,label,condition"], np.arange(4000)
    for condition, labels in (("slow", "abc"), ("fast", classes_in_target)):
        for number, label in enumerate(labels):
            tone = np.sin((0.8 + 0.8 * "abc".index(label) + rng.uniform(-0.05, 0.05)) * time)
            hum = 2 * np.sin(0.3 * time) * (labels == "abc" and condition == "fast")
            np.save(folder / f"{condition}{number}.npy", tone + hum + rng.normal(0, 0.3, 4000))
            rows.append(f"{condition}{number}.npy,{label},{condition}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    return write_tones(tmp_path_factory.mktemp("tones"))


def run(folder, workdir, **overrides):
    settings = SETTINGS | {"data.dir": folder} | overrides
    saved, results = run_experiment(load_config("dann:smoke", settings), workdir)
    return read_model(saved.trial(4, 0).model), results


@pytest.fixture(scope="module")
def plain(tones, tmp_path_factory):
    return run(tones, tmp_path_factory.mktemp("plain"))


def test_shuffling_the_target_labels_changes_no_trained_parameter(
    tones, plain, tmp_path, monkeypatch
):
    def shuffled(config, load=material.load_dataset):
        dataset, other = load(config), {"a": "b", "b": "c", "c": "a"}
        recordings = [
            replace(one, label=other[one.label]) if one.condition == "fast" else one
            for one in dataset.recordings
        ]
        return Dataset(dataset.classes, tuple(sorted(recordings, key=lambda one: one.label)))

    monkeypatch.setattr(material, "load_dataset", shuffled)
    params, results = run(tones, tmp_path)
    chex.assert_trees_all_equal(params, plain[0])
    assert results["validation"] == plain[1]["validation"]
    assert results["test"]["confusion"] != plain[1]["test"]["confusion"]


def test_it_adapts_to_a_hum_that_misleads_the_source_only_network(tones, tmp_path):
    _, results = run(tones, tmp_path, **{"train.steps": 150, "train.eval_every": 75})
    assert results["trials"][0]["kept"] == "adapted"
    assert results["test"]["accuracy"]["mean"] == 1


@pytest.mark.parametrize("classes", ["bbb", "aaac", "bbbac"])
def test_a_target_of_few_or_unbalanced_classes_is_not_spread_over_all(classes, tmp_path):
    folder = write_tones(tmp_path, classes)
    _, results = run(folder, tmp_path / "run", **{"train.steps": 150, "train.eval_every": 75})
    assert results["test"]["accuracy"]["mean"] == 1
    if classes == "bbb":  # With more classes, the adapted network may be right too.
        assert results["trials"][0]["kept"] == "source_only"
        assert "source-only network" in results["notes"][-1]


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2], [1, 2, 0]])
def test_the_check_gives_swapped_classes_their_names_back(tones, order):
    config = load_config("dann:smoke", SETTINGS | {"data.dir": tones})
    (split,), grid = material.Loader().material(config).splits, Grid(64, 32)
    waves = np.exp(1j * np.outer(np.arange(64), [0.8, 1.6, 2.4]))

    def predict(params, windows):
        levels = np.abs(np.asarray(windows)[..., 0] @ waves)
        return Prediction(levels @ params["network"]["params"]["head"]["kernel"], levels)

    def network(kernel):
        return {"network": {"params": {"head": {"kernel": kernel}}}}

    kept, details = checked(
        network(np.eye(3)[order]), network(np.ones((3, 3))), split.task, grid, predict
    )
    chex.assert_trees_all_equal(kept, network(np.eye(3)))
    renamed = {"abc"[old]: "abc"[new] for new, old in enumerate(order) if old != new}
    assert details == {"kept": "adapted", "renamed": renamed}


def test_two_devices_adapt_as_one_does(tones, plain, tmp_path):
    flags = [f"--config.{key}={value}" for key, value in (SETTINGS | {"data.dir": tones}).items()]
    process = launch("--config=dann:smoke", *flags, f"--workdir={tmp_path}", "--json", devices=2)
    assert json.loads(finish(process)[0])["trials"][0]["devices"] == 2
    params = read_model(next(tmp_path.glob("trials/*/model.npz")))
    chex.assert_trees_all_close(params, plain[0], atol=1e-3)


def test_both_feeds_pair_the_domains_and_give_two_views():
    def holding(level, label, length):
        return replace(
            recording("r", label), signal=np.full((length, 1), level, "f4") + RAMP[:length]
        )

    source, target = [holding(0, "a", 40), holding(100, "b", 16)], [holding(200, "", 16)]
    recipe, key = Recipe(50, 16, 16, FrontEnd(), domains=2, views=2), np.uint32([[0, 1]])
    unscaled, limits = {"samples": {"mean": 0.0, "std": 1.0}}, Augmentation(noise=0.1, edits=0.5)
    plan = make_plan(source, "ab", unscaled, limits, balanced=True, target=target)
    with device_feed.supply(recipe, plan, source + target, key) as supply:
        draw = jax.jit(device_feed.draw, static_argnums=(0, 4))
        inputs, labels = jax.device_get(draw(recipe, supply(0)[0], key[0], 3, (0, 1)))
    assert set(labels[::2]) == {0, 1}
    assert set(labels[1::2]) == {-1}
    np.testing.assert_array_equal(inputs[:, 0, 0, 0] // 100, labels % 3)
    np.testing.assert_array_equal(np.diff(inputs[:, 0], axis=1), 1)
    assert (inputs[:, 0] != inputs[:, 1]).any((1, 2)).all()
    with tfdata_feed.supply(recipe, plan, source + target, key) as supply:
        block = supply(0)[0].block
    np.testing.assert_allclose(block.inputs[0, 3], inputs, atol=1e-3)
    np.testing.assert_array_equal(block.label[0, 3], labels)


def traced(scheme, model, shape):
    def step(key, inputs):
        variables = scheme.initialise(model, key, inputs[:1, 0])
        batch = Batch(inputs if scheme.alignment.views > 1 else inputs[:, 0], np.arange(4) % 2)
        return variables, scheme.objective(model, *variables.values(), batch, key, STAGE)

    variables, (loss, (stats, _)) = jax.eval_shape(
        step, jax.random.key(0), np.zeros((4, 2, *shape))
    )
    assert loss.shape == ()
    chex.assert_trees_all_equal_shapes(stats, variables["batch_stats"])
    return variables["params"]


@pytest.mark.parametrize("name", ALIGNMENTS)
def test_each_alignment_trains_the_papers_network_and_only_the_heads_it_needs(name):
    params = traced(Adaptation(ALIGNMENTS[name], False), Encoder(10), (1024, 1))
    assert sum(one.size for one in jax.tree.leaves(params["adapted"])) == 19_296 + 650
    assert ("discriminator" in params["losses"]) == (name in ("contrastive", "dann", "cdan"))
    assert ("projector" in params["losses"]) == (name == "contrastive")


@pytest.mark.parametrize("name", MODELS)
def test_any_network_can_be_the_backbone(name):
    config = load_config("dann", {"model.name": name, "model.depth": 1, "model.width": 4})
    shape = (16, 16) if name == "ssgnet" else (1024,)
    model, _ = build_model(config.model, 3, shape)
    assert "head" in traced(Adaptation(ALIGNMENTS["dann"], False), model, (*shape, 1))["adapted"]


@pytest.mark.parametrize(("name", "mean"), [("adabn", 5), ("dann", 3), ("adamatch", 3)])
def test_whose_statistics_prediction_uses(name, mean):
    scheme, model, key = Adaptation(ALIGNMENTS[name], False), Encoder(2), jax.random.key(0)
    inputs = np.float32([1, 5, 1, 5])[:, None, None] * np.ones((40, 1), "f4")

    @jax.jit
    def first_layer():
        variables = scheme.initialise(model, key, inputs)
        views = np.stack([inputs] * 2, 1) if scheme.alignment.views > 1 else inputs
        batch = Batch(views, np.array([0, -1, 1, -1]))
        _, (stats, _) = scheme.objective(model, *variables.values(), batch, key, STAGE)
        return variables["params"]["adapted"]["conv0"], stats["adapted"]["norm0"]["mean"]

    conv, running = jax.device_get(first_layer())
    expected = 0.1 * (mean * conv["kernel"].sum((0, 1)) + conv["bias"])
    np.testing.assert_allclose(running, expected, atol=1e-5)


def test_the_whole_loss_and_its_gradient_match_the_pytorch_twin():
    torch = pytest.importorskip("torch")
    import torch_dann
    from torch_ssgnet import state_dict_from_flax

    scheme, model = Adaptation(ALIGNMENTS["contrastive"]._replace(norm="domain"), True), Encoder(3)
    inputs, key = (
        np.random.default_rng(0).normal(size=(12, 2, 60, 1)).astype("f4"),
        jax.random.key(0),
    )
    batch = Batch(inputs, np.array([0, -1, 1, -1, 1, -1, 2, -1, 0, -1, 0, -1]))
    variables = jax.jit(partial(scheme.initialise, model))(key, inputs[:, 0])
    params, stats = variables["params"], variables["batch_stats"]
    params["adapted"]["head"]["kernel"] *= 7  # Makes some guesses sure.
    objective = jax.jit(jax.value_and_grad(partial(scheme.objective, model), has_aux=True))
    (loss, _), gradients = objective(params, stats, batch, key, STAGE)

    twin = torch_dann.Adaptation(1, 3)
    twin.load_state_dict(state_dict_from_flax({"params": params}), strict=False)
    windows, labels = torch.tensor(inputs).mT, torch.tensor(batch.label[::2])
    expected = twin(windows[::2], labels, windows[1::2], np.tanh(2.5))
    expected.backward()
    assert float(loss) == pytest.approx(expected.item(), rel=1e-4)
    gradients = state_dict_from_flax({"params": gradients})
    for name, weights in twin.named_parameters():
        np.testing.assert_allclose(gradients[name], weights.grad, atol=2e-4, err_msg=name)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"data.target": ""}, "needs data.target"), ({"adapt.name": "dan"}, "adapt.name")],
)
def test_wrong_settings_are_named(overrides, message):
    with pytest.raises(UserError, match=message):
        build_method(load_config("dann", overrides), 3)


@pytest.mark.parametrize(
    ("source", "target", "pairs"),
    [("*", "*", "12 13 21 23 31 32"), ("1|3", "*", "12 13 31 32"), ("", "1 | 2", "1 2")],
)
def test_a_sweep_runs_each_pair_of_conditions(source, target, pairs, tmp_path, monkeypatch):
    use_levels(monkeypatch)
    levels = {f"{label}{n}.npy": level for label, level in (("a", 1), ("b", 9)) for n in "123"}
    folder = write_levels(tmp_path / "data", levels)
    rows = (f"{name},{name[0]},{name[1]}" for name in levels)
    (folder / "manifest.csv").write_text("\n".join(["file,label,condition", *rows]))
    settings = {"data.dir": folder, "data.source": source, "data.target": target, "num_seeds": 1}
    plan = load_experiment("sweeps/dann_pairs", LEVELS | settings | {"adapt.name": "dann"})
    _, results = run_sweep(plan, tmp_path / "sweep")
    found = ["".join(run["point"].values()) for run in results["runs"]]
    assert found == pairs.split()
    assert {run["status"] for run in results["runs"]} == {"finished"}
