"""Runs a VNN-COMP instances.csv, in which each line has a network, a property and a timeout."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from provenn import limits
from provenn._core.deadline import validate_timeout
from provenn._core.parallel.jobs import resolve_worker_count, run_jobs
from provenn.errors import InputError
from provenn.networks.formats.onnx.graph import load_model
from provenn.networks.formats.sources import Source, read_text
from provenn.networks.network import ArithmeticName, parse_arithmetic
from provenn.networks.property import Property
from provenn.networks.search.solver import compile_kernels
from provenn.networks.validation import validate_limit
from provenn.networks.verification import Verification, read_property, verify


class Instance(NamedTuple):
    """One line of an instances.csv.

    Attributes
    ----------
    line : int
        The line number, starting at 1.
    model, prop : str
        The paths of the network and the property as written, relative to the directory of the CSV file.
    timeout : float
        In seconds.

    Examples
    --------
    >>> from provenn import Instance
    >>> Instance(1, "network.onnx", "property.vnnlib", 60.0).timeout
    60.0
    """

    line: int
    model: str
    prop: str
    timeout: float


@dataclass(frozen=True)
class InstanceResult:
    """The result of one line in `verify_instances`.

    Attributes
    ----------
    instance : Instance
        The line, as a named tuple of ``line``, ``model``, ``prop`` and ``timeout``.
    verification : Verification or None
        The result of `verify`, or None if the instance could not run.
    error : str
        The error message if `verification` is None. Otherwise empty.

    Examples
    --------
    >>> import pathlib, tempfile, provenn
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "instances.csv")
    ...     _ = path.write_text("missing.onnx,missing.vnnlib,60")
    ...     (result,) = provenn.verify_instances(path, jobs=1)
    >>> result.instance.line, result.verification, "missing.onnx" in result.error
    (1, None, True)
    """

    instance: Instance
    verification: Verification | None
    error: str = ""

    @property
    def status(self) -> str:
        """The VNN-COMP status: ``"unsat"``, ``"sat"``, ``"unknown"``, ``"timeout"`` or ``"error"``."""
        return "error" if self.verification is None else self.verification.status


# An instance with its network and property, or the result of an instance whose files could not be read.
type _Task = tuple[Instance, Path | bytes, Path | Property] | InstanceResult


def _is_header(row: list[str]) -> bool:
    """Return whether `row` has neither a file extension nor a numeric timeout."""
    if len(row) < 3 or any("." in cell for cell in row):
        return False
    try:
        float(row[2])
    except ValueError:
        return True
    return False


def read_instances(path: Source) -> list[Instance]:
    """Parse the instances.csv at `path`, skipping blank lines and a header."""
    text = read_text(path, limits.MAX_PROPERTY_BYTES)
    if "\0" in text:
        raise InputError(f"{path} is not a CSV file: it contains a NUL character.")
    try:
        lines = [[cell.strip() for cell in row] for row in csv.reader(io.StringIO(text, newline=""))]
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}.") from error
    rows = [(line_number, row) for line_number, row in enumerate(lines, 1) if any(row)]
    if rows and _is_header(rows[0][1]):
        del rows[0]
    validate_limit(len(rows), limits.MAX_INSTANCES, "instances")
    instances = []
    for line_number, row in rows:
        try:
            instances.append(Instance(line_number, row[0], row[1], validate_timeout(float(row[2]))))
        except IndexError, ValueError:
            raise InputError(
                f"Line {line_number} of {path} must have a network path, a property path and a positive"
                " timeout in seconds, separated by commas."
            ) from None
    if not instances:
        raise InputError(f"{path} lists no instance.")
    return instances


def verify_instances(
    path: Source,
    *,
    timeout: float | None = None,
    arithmetic: ArithmeticName = "float32",
    jobs: int | None = None,
    scheduler: str | None = None,
    on_done: Callable[[InstanceResult], object] | None = None,
) -> list[InstanceResult]:
    """Verify every line of an instances.csv.

    Parameters
    ----------
    path : path
        A CSV file in which each line has a network path, a property path and a timeout in seconds. The paths
        are relative to the file's directory.
    timeout : float, optional
        The timeout in seconds for every line, instead of the line's own.
    arithmetic : {"float32", "real"}, default "float32"
        As in `verify`.
    jobs : int, optional
        The number of processes. The default is one per core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then run the lines.
    on_done : callable, optional
        Called with each `InstanceResult` in completion order.

    Returns
    -------
    list of InstanceResult
        In line order. A line whose files cannot be read has an `error`, and does not stop the others.

    Raises
    ------
    InputError
        If the CSV file is malformed, empty or too large.

    Examples
    --------
    >>> import onnx.parser, provenn
    >>> model = onnx.parser.parse_model(
    ...     '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
    ... )
    >>> import pathlib, tempfile
    >>> prop = "(declare-const X_0 Real) (declare-const Y_0 Real) (assert (and (<= -1 X_0 1) (>= Y_0 2)))"
    >>> with tempfile.TemporaryDirectory() as name:
    ...     directory = pathlib.Path(name)
    ...     onnx.save(model, directory / "relu.onnx")
    ...     _ = (directory / "limit.vnnlib").write_text(prop)
    ...     _ = (directory / "instances.csv").write_text("relu.onnx,limit.vnnlib,60")
    ...     (result,) = provenn.verify_instances(directory / "instances.csv", jobs=1)
    >>> print(result.verification.verdict)
    unsat
    """
    parse_arithmetic(arithmetic)
    instances, directory = read_instances(path), Path(path).parent
    if timeout is not None:
        instances = [instance._replace(timeout=validate_timeout(timeout)) for instance in instances]
    thread_count = 1 if scheduler else max(1, resolve_worker_count(jobs) // len(instances))
    run_task = partial(_run_task, arithmetic=arithmetic, thread_count=thread_count)
    tasks: list[_Task]
    if scheduler is None:
        compile_kernels()  # otherwise every process would compile the kernels on the first run
        tasks = [(instance, directory / instance.model, directory / instance.prop) for instance in instances]
    else:
        tasks = _load_tasks(instances, directory)
    results = {}
    for index, result in run_jobs(run_task, tasks, jobs=jobs, scheduler=scheduler):
        results[index] = result
        if on_done is not None:
            on_done(result)
    return [results[index] for index in range(len(instances))]


def _load_tasks(instances: list[Instance], directory: Path) -> list[_Task]:
    """Read the files of `instances` from `directory`, because cluster workers cannot access local files."""
    models: dict[str, bytes] = {}
    properties: dict[str, Property] = {}
    tasks: list[_Task] = []
    for instance in instances:
        try:
            if instance.model not in models:
                models[instance.model] = load_model(directory / instance.model).SerializeToString()
            if instance.prop not in properties:
                properties[instance.prop] = read_property(directory / instance.prop)
            tasks.append((instance, models[instance.model], properties[instance.prop]))
        except (InputError, OSError) as error:
            tasks.append(InstanceResult(instance, None, str(error)))
    return tasks


def _run_task(task: _Task, arithmetic: ArithmeticName, thread_count: int) -> InstanceResult:
    if isinstance(task, InstanceResult):
        return task
    instance, model, prop = task
    try:
        verification = verify(model, prop, timeout=instance.timeout, arithmetic=arithmetic, jobs=thread_count)
    except (InputError, OSError) as error:
        return InstanceResult(instance, None, str(error))
    return InstanceResult(instance, verification)
