"""Creating and saving matplotlib figures, without pyplot's global state."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from provenn._core.files import write_atomically
from provenn.errors import InputError, import_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DOTS_PER_INCH = 150


def create_figure(size: tuple[float, float] | None = None) -> Figure:
    """Return a figure with constrained layout. `size` is (width, height) in inches."""
    figure: Figure = import_extra("matplotlib.figure", "plots").Figure(figsize=size, layout="constrained")
    return figure


def validate_plot_path(path: str | os.PathLike[str] | None) -> None:
    """Raise if matplotlib is missing or cannot write the format of `path`. Call it before computing."""
    formats = import_extra("matplotlib.backend_bases", "plots").FigureCanvasBase.get_supported_filetypes()
    if path is not None and Path(path).suffix[1:].lower() not in formats:
        raise InputError(f"The plot path {os.fspath(path)!r} must end in one of .{', .'.join(formats)}.")


def save_figure(figure: Figure, path: str | os.PathLike[str] | None) -> None:
    """Write `figure` to `path` atomically, unless `path` is None."""
    if path is not None:
        validate_plot_path(path)
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path, dpi=_DOTS_PER_INCH, bbox_inches="tight")
