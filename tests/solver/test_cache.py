import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.cache import Cache


def test_an_entry_with_any_byte_changed_counts_as_missing(tmp_path):
    cache = Cache(tmp_path)
    cache.put("outputs", {"logits": np.ones(2, np.float32)})
    assert cache.find("outputs", dict[str, Array])["logits"].tolist() == [1, 1]
    (file,) = tmp_path.iterdir()
    whole = file.read_bytes()
    for at in range(len(whole)):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :]:
            file.write_bytes(damaged)
            assert cache.find("outputs", dict[str, Array]) is None
