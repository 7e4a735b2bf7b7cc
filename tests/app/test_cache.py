import os
import time

import pytest

from quantsat.app.cache import prune_cache
from quantsat.app.settings import load_settings


@pytest.mark.parametrize(("max_cache", "kept"), [(1000, {0, 1, 2}), (250, {0, 1}), (1, {0})])
def test_old_analyses_go_first_but_never_one_that_may_be_in_use(max_cache, kept):
    settings = load_settings(max_cache=max_cache)
    for days in 0, 1, 2, 8:
        folder = settings.cache / "analysis" / str(days)
        folder.mkdir(parents=True)
        (folder / "data").write_bytes(bytes(100))
        os.utime(folder, (time.time() - days * 86400,) * 2)
    prune_cache(settings)
    assert {int(folder.name) for folder in (settings.cache / "analysis").iterdir()} == kept
