"""The options of `provenn verify`, and the validation of its input and output paths."""

import os
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from provenn.errors import InputError
from provenn_cli.options import validate_distinct_paths, validate_writable_path

if TYPE_CHECKING:
    from provenn._core.arrays import FloatArray
    from provenn.networks.instances import Instance
    from provenn.networks.network import ArithmeticName

_MAX_STEM_LENGTH = 100


class Arithmetic(StrEnum):
    """The choices of --arithmetic. Importing the library's enumeration would slow down --help."""

    FLOAT32 = "float32"
    REAL = "real"


class VerifyOptions(NamedTuple):
    timeout: float | None
    arithmetic: ArithmeticName
    result_path: Path | None
    print_bounds: bool
    plot_path: Path | None
    table_path: Path | None
    as_json: bool
    jobs: int | None
    scheduler: str | None


def validate_instance_arguments(model: Path, prop: Path, options: VerifyOptions) -> None:
    """Raise if `options` do not apply to a single instance, or if an output would overwrite an input."""
    _validate_outputs({model}, {prop}, [options.result_path, options.plot_path, options.table_path])
    if options.scheduler:
        raise InputError("--scheduler distributes the lines of an instances.csv. One PROPERTY runs locally.")
    if options.print_bounds and options.result_path:
        raise InputError("--result cannot be combined with --bounds, which computes no verdict.")
    validate_writable_path(options.result_path)


def validate_list_arguments(path: Path, options: VerifyOptions) -> list[Instance]:
    """Return the instances at `path`. Raise if `options` do not apply, or an output is also an input."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"PROPERTY is required, because MODEL ({path}) is not a .csv file of instances.")
    if options.print_bounds or options.plot_path:
        raise InputError("--bounds and --plot require one MODEL and one PROPERTY, not an instances.csv.")
    from provenn.networks.instances import read_instances

    instances = read_instances(path)
    output_paths = [options.result_path, options.table_path]
    if options.result_path:
        output_paths += [build_result_path(options.result_path, instance) for instance in instances]
    model_paths = {path.parent / instance.model for instance in instances if instance.model}
    property_paths = {path.parent / instance.prop for instance in instances if instance.prop}
    _validate_outputs(model_paths, {path, *property_paths}, output_paths)
    return instances


def _validate_outputs(model_paths: set[Path], other_inputs: set[Path], outputs: list[Path | None]) -> None:
    """Raise if one of `outputs` is an input, the external data of one of `model_paths`, or another output."""
    input_paths = model_paths | other_inputs
    if any(map(os.path.isfile, filter(None, outputs))):  # otherwise there is nothing to overwrite
        from provenn.networks.formats.onnx.graph import list_external_data

        for model_path in filter(os.path.isfile, model_paths):  # a pipe can be read only once
            with suppress(InputError, OSError):  # reported when the model is loaded for verification
                input_paths |= list_external_data(model_path)
    validate_distinct_paths(sorted(input_paths), outputs)


def build_result_path(directory: Path, instance: Instance) -> Path:
    """Return the path of the result file of `instance` in `directory`."""
    model_stem, property_stem = (
        Path(name).stem[:_MAX_STEM_LENGTH] for name in (instance.model, instance.prop)
    )
    return directory / f"{instance.line}_{model_stem}_{property_stem}.txt"


def read_input_box(prop: Path) -> tuple[FloatArray, FloatArray]:
    """Return the bounding box of all inputs that the property at `prop` allows."""
    import numpy as np

    from provenn.networks.search.solver import Reason
    from provenn.networks.verification import read_property

    boxes = np.array([region.round_outward() for region in read_property(prop).regions])
    if not len(boxes):
        raise InputError(f"Cannot compute output bounds for {prop}: {Reason.EMPTY_INPUT_SET}.")
    return boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
