import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxfd.layers import convolution


def stock(x, kernel):
    return jax.lax.conv_general_dilated(
        x, kernel, (1,), "VALID", dimension_numbers=("NWC", "WIO", "NWC")
    )


def assert_same_as_stock(conv, batch, time, size, inputs, outputs):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(batch, time, inputs)).astype("f4")
    kernel = rng.normal(size=(size, inputs, outputs)).astype("f4")
    upstream = rng.normal(size=(batch, time - size + 1, outputs)).astype("f4")

    def value_and_gradients(function):
        value, backward = jax.vjp(function, x, kernel)
        return value, *backward(upstream)

    actual, expected = (jax.jit(value_and_gradients, static_argnums=0)(f) for f in (conv, stock))
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * np.abs(theirs).max())


@pytest.mark.parametrize(
    "shape", [(2, 2048, 9, 1, 64), (2, 680, 9, 32, 64), (8, 72, 9, 64, 96), (3, 50, 1, 5, 7)]
)
def test_conv1d_matches_xla(shape):
    assert_same_as_stock(convolution.conv1d, *shape)


@settings(max_examples=12)
@given(extra=st.integers(0, 70), size=st.integers(1, 12), slack=st.integers(0, 9))
def test_tiles_match_xla_for_any_length_and_tile(extra, size, slack):
    def conv(x, kernel):
        return convolution._conv_by_tiles(x, kernel, 2 * (size + slack))

    assert_same_as_stock(conv, 2, size + extra, size, 3, 4)


@settings(max_examples=6)
@given(extra=st.integers(0, 40), size=st.integers(1, 12), inputs=st.integers(1, 4))
def test_patches_match_xla(extra, size, inputs):
    assert_same_as_stock(convolution._conv_by_patches, 2, size + extra, size, inputs, 3)


def test_wide_layers_are_tiled_and_the_first_is_not():
    assert convolution._cheapest_tile((32, 2048, 1), (9, 1, 64)) is None
    assert convolution._cheapest_tile((32, 224, 128), (9, 128, 256))


def test_accelerators_get_the_plain_convolution(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    program = jax.make_jaxpr(convolution.conv1d)(np.ones((2, 99, 64)), np.ones((9, 64, 64)))
    assert [one.primitive.name for one in program.eqns] == ["conv_general_dilated"]
