"""Writes pickled `certify` results and their expected answers: `python generate.py DIRECTORY`.

`version_1/` was written with commit 3c4f49d on PYTHONPATH. Add a directory for each new format version,
and never regenerate an existing one.
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import provenn
from provenn.errors import InputError


def create_table(row_count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(0, 12, (row_count, 2)) / 10, columns=["u", "v"])
    table[["a", "b", "c", "d"]] = rng.integers(0, [row_count, 3, 2, 2], (row_count, 4))
    table["color"] = rng.choice(["red", "blue"], row_count)
    table["day"] = pd.Timestamp("2024-06-01") + pd.to_timedelta(rng.integers(0, 30, row_count), "D")
    table["y"] = np.where(table["u"] + rng.normal(0, 0.2, row_count) > 0.6, "high", "low")
    return table.set_axis(range(100, 100 + row_count))


def create_cases():
    """Return the training table and the options of each case."""
    table = create_table(14, 0)
    incomplete = table.assign(u=table["u"].mask(table.index % 5 == 0), y=table["y"].mask(table.index == 103))
    text = table.assign(v=["?", "7%", *table["v"][2:].astype(str)])
    return {
        "key_any_ties": (table, {"fds": "a -> *", "ties": "any"}),
        "key_row_ties": (table, {"fds": "a -> *", "p": 1}),
        "chain": (table, {"fds": ["a -> b", "a, c -> d"], "scale": "standard"}),
        "non_chain": (table, {"fds": ["a -> b", "b, c -> a"], "k": 1, "p": np.inf, "ties": "any"}),
        "missing_cells": (incomplete, {"scale": "range"}),
        "missing_dependency_cells": (incomplete, {"fds": "a -> y, u"}),
        "ignored_nulls": (incomplete, {"fds": "a -> y", "fd_nulls": "ignore", "choices": {"u": [0, 1]}}),
        "or_sets": (incomplete, {"choices": {"u": [0.1, 0.9], (101, "v"): [0, 1], (102, "y"): ["low", "x"]}}),
        "intervals": (incomplete, {"ranges": {"u": (0.2, 0.4), (101, "v"): (0, 1)}, "ties": "any"}),
        "removals": (table, {"removable": [100, 101, 104, 107, 108], "max_removed": 2}),
        "flips_and_conflicts": (table, {"max_flips": 1, "fds": "a -> b"}),
        "categories": (table, {"features": ["u", "color"], "categories": "c", "fds": "a -> b"}),
        "date_categories": (table, {"categories": "day", "scale": {"day": 4}, "fds": "a -> *"}),
        "unparsable_cells": (text, {"na": ["?", -99], "unparsable": "drop"}),
        "indexed": (create_table(100, 2), {"fds": "a -> *"}),  # large enough for a k-d tree
    }


def create_queries():
    queries = create_table(6, 1)
    queries.loc[105, "u"] = None
    return queries


def get_uncertainty_sources(certificate):
    """Return `certificate.uncertainty_sources`, under its earlier attribute name at commit 3c4f49d."""
    return certificate.doubts if hasattr(certificate, "doubts") else certificate.uncertainty_sources


def collect_answers(certificate):
    """Return every answer and all evidence, as JSON values. This fills the certificate's caches."""
    frame = certificate.to_frame()
    answers = {
        "frame": frame.to_csv(),
        "summary": [certificate.summary(), certificate.method, *get_uncertainty_sources(certificate)],
        "description": repr([certificate.k, certificate.features, certificate.label, certificate.labels]),
        "scale": certificate.scale.tolist(),
        "warning_count": len(certificate.warnings),
        "points": certificate.points().to_csv(),
        "encoded": pd.DataFrame(certificate.encode(create_queries())).to_csv(),
        "cleaning_order": certificate.cleaning_order().to_csv(),
        "max_removed": certificate.max_budget("removed").to_csv(),
    }
    for index, status in enumerate(frame["status"]):
        answers[f"causes {index}"] = certificate.causes(index).index.tolist()
        if status == "uncertain":
            answers[f"witness {index}"] = [world.to_csv() for world in certificate.witness(index)]
        try:
            counts = certificate.counts(index, timeout=None)
        except InputError:
            counts = {}
        answers[f"counts {index}"] = repr(counts)
        answers[f"samples {index}"] = [certificate.sample(index, label, 7).to_csv() for label in counts]
    return answers


def write_fixtures(output_directory):
    """Pickle each case twice: before and after its evidence is computed."""
    output_directory.mkdir()
    expected = {}
    for name, (train, options) in create_cases().items():
        with warnings.catch_warnings(action="ignore"):
            options = {"features": ["u", "v"], "k": 3, "ties": "row"} | options
            certificate = provenn.certify(train, create_queries(), "y", **options)
        uncached_bytes = pickle.dumps(certificate)
        expected[name] = collect_answers(certificate)
        cached_bytes = pickle.dumps(certificate)
        (output_directory / f"{name}.pickle").write_bytes(uncached_bytes)
        if cached_bytes != uncached_bytes:
            (output_directory / f"{name}.cached.pickle").write_bytes(cached_bytes)
    (output_directory / "expected.json").write_text(json.dumps(expected, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]))
