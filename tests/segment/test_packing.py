import numpy as np
import pytest

from bytelab.segment import packing


@pytest.mark.parametrize("seed", range(10))
def test_packed_columns_answer_as_the_arrays_do(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "BLOCK_PIECES", 7)
    monkeypatch.setattr(packing, "CACHED_BLOCKS", 2)
    rng = np.random.default_rng(seed)
    starts = 2**33 + np.cumsum(rng.choice([0, 0, 1, 3, 70_000], 200))  # several pieces can start at one byte
    ids = rng.integers(1_000_000, size=200)
    packed = [each for part in (slice(0, 90), slice(90, 200)) for each in packing.pack(starts[part], ids[part])]
    (tmp_path / "pieces").write_bytes(b"".join(block for block, _ in packed))
    (tmp_path / "rows").write_bytes(b"".join(row.tobytes() for _, row in packed))
    assert packing.write_index([tmp_path / "rows"], tmp_path / "index") == 200
    blocks = packing.Blocks(tmp_path / "pieces", tmp_path / "index")
    index, values = rng.integers(-1, 200, (3, 50)), rng.choice(starts, (3, 50)) + rng.integers(-1, 2, (3, 50))
    lazily, wholly = (packing.load_columns(blocks, is_whole) for is_whole in (False, True))
    for array, lazy, whole in zip([starts, ids], lazily, wholly, strict=True):
        assert isinstance(lazy, packing.Column) and (whole == array).all()
        assert (lazy[index] == array[index]).all()
        assert (lazy.take(index + 9, mode="clip") == array.take(index + 9, mode="clip")).all()
    for side in ("left", "right"):
        found = np.searchsorted(packing.Column(blocks, packing.STARTS), values, side)
        assert (found == np.searchsorted(starts, values, side)).all()
