"""Keep `sys.modules` consistent with `sys.path` while targets with different import roots are loaded."""

import contextlib
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from types import ModuleType

type Location = tuple[str, ...]  # a module's file, a namespace package's directories, or () if it has neither

_search_path: list[str] = []  # `sys.path` during the latest load
_locations: dict[str, Location] = {}  # of each top-level name that a target was the first to import
_inactive_modules: dict[tuple[str, Location], dict[str, ModuleType]] = {}


def _find_location(name: str) -> Location:
    if (spec := PathFinder.find_spec(name)) is None:
        return ()
    return (spec.origin,) if spec.origin else tuple(spec.submodule_search_locations or ())


def _activate_location(name: str, location: Location) -> None:
    """Replace `name` and its submodules in `sys.modules` with those already imported from `location`."""
    _inactive_modules[name, _locations[name]] = {
        key: sys.modules.pop(key) for key in list(sys.modules) if key.partition(".")[0] == name
    }
    sys.modules.update(_inactive_modules.pop((name, location), {}))
    _locations[name] = location


@contextlib.contextmanager
def isolate_imports() -> Iterator[None]:
    """Resolve imports through the current `sys.path`, even if an earlier target imported the same name.

    Otherwise `import helpers` in `b/main.py` would return the cached `a/helpers.py`.
    """
    if _search_path != sys.path:
        _search_path[:] = sys.path
        for name in _locations:
            if (location := _find_location(name)) != _locations[name]:
                _activate_location(name, location)
    previous_names = set(sys.modules)
    try:
        yield
    finally:
        for name in sys.modules.keys() - previous_names:
            if "." not in name:
                _locations[name] = _find_location(name)
