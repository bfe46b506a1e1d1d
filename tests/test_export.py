import json
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.signal
from helpers import contents

from jaxfd.classical.c45 import fit_tree
from jaxfd.cli import main
from jaxfd.config import load_config
from jaxfd.data.front_end import FrontEnd
from jaxfd.errors import UserError
from jaxfd.inference import export_onnx, export_stablehlo
from jaxfd.inference.export import export, metadata
from jaxfd.inference.model import Model, load
from jaxfd.layers.activations import ACTIVATIONS, Activation
from jaxfd.layers.gates import GATES
from jaxfd.models.registry import MODELS, build_model
from jaxfd.types import Scores

pytestmark = pytest.mark.slow

CLASSES = ("normal", 'außen, "0.007"', "inner")
SAVED = Path(__file__).with_name("saved_runs")
WRITERS = {"stablehlo": export_stablehlo, "onnx": export_onnx}
(BATCH,) = jax.export.symbolic_shape("batch")

# Each runs a file where the named packages cannot be imported.
ALONE = """
import json, sys
from pathlib import Path
sys.modules.update(dict.fromkeys(sys.argv[3:]))
import numpy as np
path, windows = Path(sys.argv[1]), np.load(sys.argv[2])
if path.suffix == ".onnx":
    import onnxruntime
    session = onnxruntime.InferenceSession(path)
    about = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    run = lambda x: session.run(None, {"windows": x})
else:
    import jax
    jax.config.update("jax_disable_most_optimizations", True)
    exported = jax.export.deserialize(bytearray(path.read_bytes()))
    assert {"cpu", "cuda"} <= set(exported.platforms)
    about = json.loads(exported.fun_name)
    run = lambda x: map(exported.call(x).get, ("probabilities", "novelty"))
print(json.dumps([about, [[one.tolist() for one in run(windows[:n])] for n in (1, 3, 50)]]))
"""


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def random_variables(layer, inputs, **options):
    """Draws in NumPy, which compiles nothing, and leaves no norm at its neutral start."""
    rng = np.random.default_rng(1)

    def draw(path, leaf):
        if path[-1].key in ("var", "scale"):
            return rng.uniform(0.5, 1.5, leaf.shape).astype(np.float32)
        deviation = np.prod(leaf.shape[:-1]) ** -0.5 if leaf.ndim > 1 else 0.2
        return rng.normal(0, deviation, leaf.shape).astype(np.float32)

    shapes = jax.eval_shape(lambda: layer.init(jax.random.key(0), inputs, **options))
    return jax.tree.map_with_path(draw, shapes)


@cache
def untrained(name, channels=1):
    """A network with random weights and, like the earliest runs, no judge."""
    settings = {"model.name": name, "model.depth": "2", "data.window": "128"}
    if name == "wdcnn":
        settings["data.window"] = "1024"
    if name == "ssgnet":  # Large enough for shifted windows, and uneven enough for padding.
        settings |= {"input.transform": "stft", "input.frame": "16", "input.hop": "6"}
    config = load_config("isonet:smoke", settings)
    shape = FrontEnd.from_config(config).shape(config.data.window, channels)
    network = build_model(config.model, len(CLASSES), shape[:-1])[1]
    moments = {"mean": np.full(channels, 0.1, "f"), "std": np.full(channels, 1.5, "f")}
    params = {
        "front_end": {"samples": moments, "spectra": moments},
        "network": random_variables(network, noise(1, *shape), train=False),
    }
    return Model(config, CLASSES, 1000.0, channels, False, params, {})


def through_onnx(function, x):
    shape = jax.ShapeDtypeStruct((BATCH, *x.shape[1:]), x.dtype)
    return export_onnx.runner(export_onnx.serialise(function, shape, {}))(x)


def unpacked(name, folder):
    with zipfile.ZipFile(SAVED / f"{name}.zip") as archive:
        archive.extractall(folder)
    return folder / "run"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return unpacked("isonet", tmp_path_factory.mktemp("export"))


@pytest.fixture(scope="module", autouse=True)
def _quick_compilation():
    """Every program here runs once or twice, so optimising it would only cost time."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
    jax.clear_caches()


@pytest.mark.parametrize(
    ("name", "absent"), [("model.onnx", ["jax", "jaxlib", "onnx"]), ("model", [])]
)
def test_a_file_runs_alone_at_any_batch_size(run, tmp_path, capsys, name, absent):
    before, out, model = contents(run), tmp_path / "new" / name, load(run)
    assert main(["export", str(run), str(out)]) == 0
    assert capsys.readouterr().out == f"{out}\n"
    assert contents(run) == before
    assert [*out.parent.iterdir()] == [out]

    windows = noise(56, model.window, 1) * np.geomspace(0.1, 3, 56, dtype="f")[:, None, None]
    np.save(tmp_path / "windows.npy", windows)
    command = [sys.executable, "-c", ALONE, out, tmp_path / "windows.npy", "jaxfd", "flax", *absent]
    about, batches = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert about["classes"] == [*model.classes]
    assert [about[key] for key in ("rate", "window", "margin")] == [model.rate, model.window, 0]
    in_eights = map(model.scores, np.split(windows, 7))  # The size that the check compiled.
    expected = Scores(*map(np.concatenate, zip(*in_eights, strict=True)))
    for size, (probabilities, novelty) in zip((1, 3, 50), batches, strict=True):
        np.testing.assert_allclose(probabilities, expected.probabilities[:size], atol=1e-5)
        np.testing.assert_allclose(novelty, expected.novelty[:size], rtol=1e-3)


@pytest.mark.parametrize("format", WRITERS)
def test_a_filtered_model_takes_raw_samples_as_predict_does(format):
    model = replace(untrained("isonet", channels=2), low_passed=True)
    about = metadata(model)
    assert about["margin"] == 50
    signal = noise(about["window"] + 7 * about["hop"], 2)
    signal[-about["window"] :] = signal[-about["window"] :].clip(-0.5, 0.5)
    padded = np.pad(signal, ((50, 50), (0, 0)), "reflect")
    windows = np.stack([padded[n * about["hop"] :][: about["window"] + 100] for n in range(8)])
    exported = WRITERS[format].runner(export(model, format)[0])

    found, timeline = exported(windows), model.predict(signal).timeline
    np.testing.assert_allclose(found["probabilities"], timeline.probabilities, atol=1e-5)
    np.testing.assert_allclose(found["novelty"], timeline.novelty, rtol=1e-5)
    assert found["novelty"][0] < 1 < found["novelty"][-1]
    taps = scipy.signal.firwin(101, 0.78, window=("kaiser", 8))[None, :, None]
    filtered = scipy.signal.fftconvolve(windows, taps, "valid", axes=1).astype(np.float32)
    np.testing.assert_allclose(found["probabilities"], model.scores(filtered)[0], atol=1e-5)

    windows[1, 90, 0], windows[2, 90, 1] = np.nan, np.inf
    spoilt = exported(windows)
    np.testing.assert_array_equal(np.isinf(spoilt["novelty"]), np.isin(range(8), (1, 2)))
    np.testing.assert_allclose(spoilt["probabilities"][1:3], 1 / 3)


@pytest.mark.parametrize("name", sorted({*MODELS} - {"isonet", "cnn"}))  # Both fold to the above.
def test_every_network_exports_to_onnx(name):
    model = untrained(name)
    windows = noise(8, model.window, 1)[::-1] * 2
    found = export_onnx.runner(export(model, "onnx")[0])(windows)
    np.testing.assert_allclose(found["probabilities"], model.scores(windows)[0], atol=1e-5)


@pytest.mark.parametrize("name", ["ssgnet", "dann"])
def test_a_network_exports_to_stablehlo(name):
    content, difference = export(untrained(name))
    assert difference < 1e-5
    assert json.loads(jax.export.deserialize(bytearray(content)).fun_name)["classes"] == [*CLASSES]


@pytest.mark.parametrize("method", ["sovmd", "wisard", "c45"])
def test_a_classical_method_exports_to_stablehlo_only(method, tmp_path):
    model = load(unpacked(method.replace("c45", "wisard"), tmp_path))
    windows = np.load(tmp_path / "expected.npz")["windows"]
    if method == "c45":
        features = noise(60, len(model.params["columns"]))
        tree = fit_tree(features, np.arange(60) % len(model.classes), len(model.classes))
        model.config.method = "c45"
        model = replace(model, params=model.params | {"classifier": tree._asdict()})
    with pytest.raises(UserError, match=f"is a {method} model. Export it as StableHLO"):
        export(model, "onnx")

    content, difference = export(model, examples=windows)
    assert difference < 1e-4
    exported = jax.export.deserialize(bytearray(content))
    found = jax.eval_shape(exported.call, windows[:3])["probabilities"]
    assert found.shape == (3, len(model.classes))


def test_every_activation_and_gate_translates():
    x = noise(3, 5, 4, 4) * 4
    layers = {name: (Activation(name, False), {}) for name in ACTIVATIONS}
    layers |= {name: (gate(), {"train": False}) for name, gate in GATES.items() if name != "gam"}
    variables = {name: random_variables(one, x, **more) for name, (one, more) in layers.items()}

    def apply(x):
        return {name: one.apply(variables[name], x, **more) for name, (one, more) in layers.items()}

    found = through_onnx(apply, x)
    for name, expected in jax.jit(apply)(x).items():
        np.testing.assert_allclose(found[name], expected, atol=1e-5, rtol=1e-5, err_msg=name)


def test_indexing_and_products_translate_as_numpy_has_them():
    x, table = noise(3, 4, 5), noise(5, 2)

    def apply(x, xp=jnp):
        return {
            "reversed": x[:, ::-1][..., 1:4],
            "strided": x[:, 1][:, ::2],
            "looked_up": xp.asarray(table)[x.argmin(2)],
            "product": xp.einsum("bij,bkj->kbi", x, x[:, :2]),
            "spread": xp.broadcast_to(x.reshape(-1, 1), (x.size, 2)),
            "stacked": xp.stack([x, -x], 2),
        }

    found = through_onnx(apply, x)
    for name, expected in apply(x, np).items():
        np.testing.assert_allclose(found[name], expected, atol=1e-5, err_msg=name)


@pytest.mark.parametrize(("function", "named"), [(jnp.sort, "sort"), (lambda x: x[:1], "batch")])
def test_an_operation_without_a_translation_is_named(function, named):
    with pytest.raises(UserError, match=f"{named}.*cannot write as ONNX"):
        through_onnx(lambda x: {"y": function(x)}, noise(2, 3))


@pytest.mark.parametrize("format", WRITERS)
def test_a_detector_exports(run, format):
    model = replace(load(run), classes=("healthy",), params={})
    windows = noise(8, model.window, 1) * 3
    found = WRITERS[format].runner(export(model, format)[0])(windows)
    np.testing.assert_array_equal(found["probabilities"], np.ones((8, 1)))
    np.testing.assert_allclose(found["novelty"], model.scores(windows).novelty, rtol=1e-3)


def test_a_wrong_file_is_not_written(run, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(export_onnx.RULES, "exp", lambda graph, _, x: graph.add("Sigmoid", x))
    out = tmp_path / "model.onnx"
    out.write_bytes(b"earlier")
    assert main(["export", str(run), str(out)]) == 1
    assert "failed its check" in capsys.readouterr().err
    assert contents(tmp_path) == {out: b"earlier"}


def test_onnx_without_the_extra_says_what_to_install(monkeypatch):
    monkeypatch.delattr("jaxfd.inference.export_onnx")
    monkeypatch.delitem(sys.modules, "jaxfd.inference.export_onnx")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(UserError, match=r"onnxruntime.*\.\[onnx\]"):
        export(untrained("isonet", channels=2), "onnx")


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("run/results.json", "among the files"),
        ("run/trials/model.onnx", "among the files"),
        ("link", "among the files"),
        ("run", "is a folder"),
        ("run/run.json/model", "is a file"),
    ],
)
def test_a_run_is_never_overwritten(run, tmp_path, capsys, out, message):
    before = contents(shutil.copytree(run, tmp_path / "run"))
    (tmp_path / "link").symlink_to(next(tmp_path.glob("run/trials/*/model.npz")))
    assert main(["export", str(run), str(tmp_path / out)]) == 1
    assert message in capsys.readouterr().err
    assert contents(tmp_path / "run") == before
