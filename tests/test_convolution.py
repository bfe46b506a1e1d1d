from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxfd.layers import convolution


def stock(x, kernel, stride=1, padding=0):
    layout, groups = ("NWC", "WIO", "NWC"), x.shape[2] // kernel.shape[1]
    return jax.lax.conv_general_dilated(
        x, kernel, (stride,), [(padding, padding)], None, None, layout, groups
    )


def assert_same_as_stock(conv, batch, time, size, inputs, outputs, groups=1, **options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(batch, time, inputs * groups)).astype("f4")
    kernel = rng.normal(size=(size, inputs, outputs * groups)).astype("f4")
    shape = jax.eval_shape(partial(stock, **options), x, kernel).shape
    upstream = rng.normal(size=shape).astype("f4")

    def value_and_gradients(function):
        value, backward = jax.vjp(partial(function, **options), x, kernel)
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


@settings(max_examples=12)
@given(
    extra=st.integers(0, 30),
    size=st.integers(1, 9),
    groups=st.integers(1, 3),
    stride=st.integers(1, 5),
    padding=st.integers(0, 5),
)
def test_strides_padding_and_groups_match_xla(extra, size, groups, stride, padding):
    time = max(size - 2 * padding, 1) + extra
    options = {"groups": groups, "stride": stride, "padding": padding}
    assert_same_as_stock(convolution.conv1d, 2, time, size, 2, 3, **options)


@pytest.mark.parametrize("stride", [1, 2])
def test_wide_layers_of_three_taps_match_xla(stride):
    assert convolution._cheapest_tile((8, 63, 128), (3, 128, 128)) <= 8  # Winograd's.
    assert_same_as_stock(convolution.conv1d, 8, 61, 3, 128, 128, stride=stride, padding=1)


def test_bfloat16_is_rounded_only_once():
    rng = np.random.default_rng(0)
    x, kernel = (rng.normal(size=s).astype(jnp.bfloat16) for s in [(8, 72, 64), (9, 64, 96)])
    y = jax.jit(convolution.conv1d)(x, kernel)
    assert y.dtype == jnp.bfloat16
    exact = stock(x.astype("f4"), kernel.astype("f4"))
    np.testing.assert_allclose(y.astype("f4"), exact, rtol=2**-8, atol=1e-3)


def test_wide_layers_are_tiled_and_the_first_is_not():
    assert convolution._cheapest_tile((32, 2048, 1), (9, 1, 64)) is None
    assert convolution._cheapest_tile((32, 224, 128), (9, 128, 256))


def test_accelerators_get_the_plain_convolution(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    conv = partial(convolution.conv1d, stride=2, padding=3)
    x, kernel = np.random.default_rng(0).normal(size=(2, 9, 8, 8)).astype("f4")
    program = jax.make_jaxpr(conv)(x, kernel[:, :4])
    assert [one.primitive.name for one in program.eqns] == ["conv_general_dilated"]
    np.testing.assert_array_equal(conv(x, kernel[:, :4]), stock(x, kernel[:, :4], 2, 3))
