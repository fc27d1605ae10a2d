"""The source mutator: injects a bug into a copy of a module, to show that a check can fail."""

import inspect
import os
import shutil
import sys
import textwrap
from pathlib import Path
from uuid import uuid4

from provenn_proofs.driver import targets


def load_source(source, directory):
    """Import `source` from a new file in `directory`, where the checker can read it."""
    path = Path(directory, f"module_{uuid4().hex}.py")
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    return targets.load_module(targets.SourceFile.read(path))


def mutate_source(module, original, replacement, occurrence_count=1):
    """Return the source of `module` with `original`, which must occur `occurrence_count` times, replaced."""
    source = inspect.getsource(module)
    assert source.count(original) == occurrence_count, f"{original!r} occurs {source.count(original)} times"
    return source.replace(original, replacement)


def load_mutant(module, original, replacement, directory, occurrence_count=1):
    """Import a mutated copy of `module`. Other modules keep the original."""
    return load_source(mutate_source(module, original, replacement, occurrence_count), directory)


def create_mutant_environment(module, original, replacement, directory):
    """Copy the package of `module` with the mutation, and return an environment whose processes import it."""
    package_directory = Path(sys.modules[module.__name__.partition(".")[0]].__file__).parent
    shutil.copytree(package_directory, Path(directory, package_directory.name))
    path = Path(directory, Path(module.__file__).relative_to(package_directory.parent))
    path.write_text(mutate_source(module, original, replacement), encoding="utf-8")
    return os.environ | {"PYTHONPATH": os.fspath(directory)}
