"""The directory of the machine code cache and of the checker's result cache."""

import os
from pathlib import Path


def get_cache_directory() -> Path:
    if directory := os.environ.get("PROVENN_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR"):
        return Path(directory)
    from platformdirs import user_cache_path

    return user_cache_path("provenn", appauthor=False)
