import subprocess
import sys
from dataclasses import replace
from functools import partial

import chex
import jax
import numpy as np
import pytest
from helpers import recording, smoke_config

from jaxfd.data import device_feed, store, tfdata_feed
from jaxfd.data.batches import Recipe, Supplied, make_plan
from jaxfd.data.windows import Grid
from jaxfd.dsp.augment import Augmentation
from jaxfd.experiments.run import run_experiment
from jaxfd.storage.files import read_model
from jaxfd.training.stepper import Stepper

pytestmark = pytest.mark.slow

KEYS = np.uint32([[0, 2], [0, 3]])


def material(transform="waveform"):
    config = smoke_config(
        data__window=256,
        train__batch_size=6,
        input__transform=transform,
        augment__speed=0.1,
        augment__gain_db=3,
        augment__equalizer_db=6,
        augment__noise=0.5,
        augment__flip=True,
    )
    recipe = Recipe.from_config(config)
    stretches = [recording(str(n), "ab"[n % 2], n, channels=2) for n in (256, 261, 300, 999)]
    fitted = recipe.front_end.fit(stretches, Grid(256, 256))
    plan = make_plan(stretches, "ab", fitted, Augmentation(**config.augment), balanced=True)
    return recipe, plan, stretches


def batches(feed, recipe, plan, stretches, steps):
    """Returns the second seed's batches."""
    draw, found, stop = jax.jit(partial(feed.draw, recipe, part=(0, 1))), [], 0
    with feed.supply(recipe, plan, stretches, KEYS) as supply:
        for step in steps:
            if step >= stop:
                (shared, block), stop = supply(step)
                supplied = Supplied(shared, jax.tree.map(lambda field: field[1], block))
            found.append(jax.device_get(draw(supplied, KEYS[1], step)))
    return found


@pytest.mark.parametrize(("transform", "tolerance"), [("waveform", 1e-4), ("stft", 2e-2)])
def test_both_feeds_give_the_same_batches_from_any_step(transform, tolerance, monkeypatch):
    recipe, plan, stretches = material(transform)
    monkeypatch.setattr(store, "MEMORY_BYTES", 0)
    kept = store.Store()
    on_disk = [replace(one, signal=kept.keep(one.signal)) for one in stretches]

    monkeypatch.setattr(tfdata_feed, "_PICKED_BLOCKS", 2)
    steps = range(43, 80)  # From the middle of a block, over two borders.
    streamed = batches(tfdata_feed, recipe, plan, on_disk, steps)
    for ours, theirs in zip(
        streamed, batches(device_feed, recipe, plan, stretches, steps), strict=True
    ):
        np.testing.assert_array_equal(ours.label, theirs.label)
        # The logarithm magnifies rounding in the few bins that are nearly empty.
        np.testing.assert_allclose(ours.inputs, theirs.inputs, atol=tolerance)
        assert np.abs(ours.inputs - theirs.inputs).mean() < 1e-5
    assert not np.allclose(streamed[0].inputs, streamed[25].inputs)


def test_preparing_uses_no_fft_which_could_deadlock_the_pipeline():
    recipe, plan, stretches = material("stft")
    with device_feed.supply(recipe, plan, stretches, KEYS) as supply:
        draw = jax.jit(partial(device_feed.draw, recipe, part=(0, 1)))
        program = draw.lower(supply(0)[0], KEYS[0], 0).as_text()
    assert "stablehlo.dot_general" in program
    assert "stablehlo.fft" not in program


def test_hosts_share_out_the_rows_of_each_batch():
    parts = material()

    def first_block(**shard):
        return next(tfdata_feed.pipeline(*parts, KEYS[0], **shard).as_numpy_iterator())

    halves = [first_block(host=host, hosts=2) for host in range(2)]
    joined = jax.tree.map(lambda *rows: np.concatenate(rows, axis=1), *halves)
    chex.assert_trees_all_close(joined, first_block(), atol=1e-5)


def test_a_large_set_is_streamed_unasked_and_resumes_exactly(tmp_path, monkeypatch):
    config = smoke_config(train__steps=40, train__log_every=7)
    _, on_device = run_experiment(config, tmp_path / "device")

    monkeypatch.setattr(store, "MEMORY_BYTES", 10**5)
    monkeypatch.setattr(device_feed, "fits", lambda _: False)
    unbroken, streamed = run_experiment(config, tmp_path / "unbroken")
    assert [one["trials"][0]["feed"] for one in (on_device, streamed)] == ["device", "tfdata"]
    assert streamed["test"]["loss"]["mean"] == pytest.approx(
        on_device["test"]["loss"]["mean"], rel=0.05
    )

    def take_until_step_14(self, count):
        if self.step == 14:
            raise KeyboardInterrupt
        return take(self, count)

    take = Stepper.take
    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "take", take_until_step_14)
        with pytest.raises(KeyboardInterrupt):
            run_experiment(config, tmp_path / "resumed")
    resumed, _ = run_experiment(config, tmp_path / "resumed")
    chex.assert_trees_all_equal(*(read_model(run.trial(2, 0).model) for run in (resumed, unbroken)))


def test_only_a_small_set_fits_a_cpu(monkeypatch):
    if jax.default_backend() != "cpu":
        pytest.skip("an accelerator has its own limit")
    monkeypatch.setattr(device_feed, "MEMORY_BYTES", 8000)
    assert device_feed.fits([recording("r", "a", 1000, channels=2)])
    assert not device_feed.fits([recording("r", "a", 1001, channels=2)])


@pytest.mark.parametrize("feed", ["device", "tfdata"])
def test_tensorflow_is_imported_only_for_its_feed_and_is_quiet(feed, tmp_path):
    code = "import sys, jaxfd.cli as cli; cli.main(); print('tensorflow' in sys.modules)"
    flags = ["--config=isonet:smoke", f"--config.data.feed={feed}", "--config.model.depth=1"]
    command = [sys.executable, "-c", code, "train", *flags, "--config.input.transform=stft"]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True, timeout=300
    )
    assert "Test accuracy" in done.stdout
    assert done.stdout.splitlines()[-1] == str(feed == "tfdata")
    ours = ("isonet on", "Split by", "fold2-seed0")
    assert [line for line in done.stderr.splitlines() if line and not line.startswith(ours)] == []
