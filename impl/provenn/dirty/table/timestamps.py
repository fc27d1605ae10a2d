"""Parses a feature of dates as a time axis, in seconds from an origin near its values."""

import datetime
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd

from provenn._core.arrays import FloatArray
from provenn.dirty.table.cell_parser import CellParser
from provenn.dirty.table.domains import CellDomains
from provenn.dirty.table.frames import convert_to_list
from provenn.errors import InputError

_MAX_SAMPLE_SIZE = 1000
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ].+)?")
_SUBMICROSECOND_DIGITS = re.compile(r"[.,]\d{6}(\d{1,12})")
_MICROSECOND = datetime.timedelta(microseconds=1)
_MAX_NANOSECOND_SECONDS = 9e9  # int64 nanoseconds overflow at 9.2e9 seconds


@dataclass(frozen=True)
class TimeAxis:
    """The conversion between one column's timestamps and seconds from `origin`.

    Seconds since 1970 are about 1.7e9, so their squares would cancel in a dot-product distance.
    """

    name: Hashable
    has_time_zone: bool
    origin: int  # seconds since 1970

    @classmethod
    def from_column(cls, column: pd.Series, parser: CellParser) -> TimeAxis:
        """Create the axis whose origin is the median of a sample of `column`."""
        cells = parser.sample_non_missing_cells(column)
        sample = cells.iloc[:: 1 + len(cells) // _MAX_SAMPLE_SIZE]
        if not (timestamps := list(filter(None, map(parse_timestamp, sample)))):
            return cls(column.name, has_time_zone=False, origin=0)
        seconds = [value.replace(tzinfo=value.tzinfo or datetime.UTC).timestamp() for value in timestamps]
        return cls(column.name, timestamps[0].tzinfo is not None, int(np.median(seconds)))

    def read_column(self, column: pd.Series, parser: CellParser, source_name: str) -> FloatArray:
        """Return the seconds of each cell of `column`, with NaN for a missing one."""
        codes, values = parser.factorize(column, source_name)
        return np.array([*self._convert_values(values, source_name), np.nan])[codes]

    def read_domains(self, domains: CellDomains) -> CellDomains:
        """Return the choices and ranges of `domains` in seconds."""
        return CellDomains(
            {row: self._convert_values(values, "choices") for row, values in domains.choices.items()},
            {
                row: self._convert_values(convert_to_list(bounds), "ranges")
                for row, bounds in domains.ranges.items()
            },
        )

    def restore_timestamps(self, seconds: FloatArray) -> pd.DatetimeIndex:
        has_nanoseconds = (np.rint(seconds * 1e6) / 1e6 != seconds).any()
        is_in_range = (np.abs(seconds) + abs(self.origin) < _MAX_NANOSECOND_SECONDS).all()
        unit, frequency = ("ns", 10**9) if has_nanoseconds and is_in_range else ("us", 10**6)
        ticks = np.rint(seconds * frequency).astype(np.int64) + self.origin * frequency
        return pd.DatetimeIndex(ticks.view(f"M8[{unit}]"), tz="UTC" if self.has_time_zone else None)

    def _convert_values(self, values: Iterable[object], source_name: str) -> list[float]:
        epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC if self.has_time_zone else None)
        origin, seconds = datetime.timedelta(seconds=self.origin), []
        for value in values:
            if (timestamp := parse_timestamp(value)) is None:
                raise InputError(
                    f"Column {self.name!r} is a feature of dates or times, but {str(value)!r:.60} in "
                    f"{source_name} is not an unambiguous date such as 2024-06-30 or 2024-06-30 14:05. "
                    "Convert the column to such dates or to numbers. "
                    "--na (na=[...]) adds a missing-value marker."
                )
            if (timestamp.tzinfo is not None) != self.has_time_zone:
                raise InputError(
                    f"Column {self.name!r} mixes times with and without a time zone: see "
                    f"{str(value)!r:.60} in {source_name}."
                )
            microseconds = (timestamp - epoch - origin) // _MICROSECOND
            seconds.append(float((microseconds + parse_microsecond_fraction(value)) / 10**6))
        return seconds


def parse_microsecond_fraction(value: object) -> Fraction | int:
    """Return the fraction of a microsecond in the timestamp `value`, which `parse_timestamp` truncates."""
    return Fraction(f"0.{match[1]}") if (match := _SUBMICROSECOND_DIGITS.search(str(value))) else 0


def parse_timestamp(value: object) -> datetime.datetime | None:
    """Return `value` as a timestamp, or None unless it is a date, a datetime or ISO 8601 text."""
    if isinstance(value, pd.Period) or not _ISO_DATE.fullmatch(text := str(value).strip()):
        return None
    try:
        return datetime.datetime.fromisoformat(text)
    except ValueError:
        return None
