import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxfd.data import store
from jaxfd.errors import UserError

SAMPLES = np.arange(120, dtype=np.float32).reshape(40, 3)
spans = st.builds(slice, st.integers(-50, 50), st.integers(-50, 50))


@given(spans, spans)
def test_a_stored_signal_slices_like_an_array(first, second):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store, "MEMORY_BYTES", SAMPLES.nbytes)
        kept = store.Store()
        in_memory, _, on_disk = (kept.keep(SAMPLES * factor) for factor in (1, 2, 3))
    assert isinstance(in_memory, np.ndarray)
    assert isinstance(on_disk, store.StoredSignal)
    assert on_disk[first][second].shape == SAMPLES[first][second].shape
    np.testing.assert_array_equal(on_disk[first][second], 3 * SAMPLES[first][second])


def test_no_scratch_space_is_explained(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(store.platformdirs, "user_cache_path", lambda _: tmp_path / "file/cache")
    monkeypatch.setattr(store, "MEMORY_BYTES", 0)
    with pytest.raises(UserError, match="scratch space"):
        store.Store().keep(SAMPLES)
