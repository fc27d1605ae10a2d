"""The reference figures on public dirty tables."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import provenn
from benchmarks import dirty_tasks as tasks
from benchmarks.dirty import count_certain
from provenn.errors import InputError

pytestmark = pytest.mark.skipif(
    not tasks.TABLE_DIRECTORY.is_dir(), reason="../shared/data/tables does not exist"
)


@pytest.mark.parametrize(
    ("load_task", "argument", "row_count", "certain_count", "query_count"),
    [
        (tasks.load_beers, False, 1117, 231, 243),
        (tasks.load_flights, "late", 759, 11, 34),
        (tasks.load_flights, "carrier", 1020, 11, 34),
        (tasks.load_hospital, ["ProviderNumber -> HospitalOwner"], 691, 99, 106),
        (tasks.load_hospital, tasks.HOSPITAL_FDS[:1], 691, 21, 106),
        (tasks.load_hospital, tasks.HOSPITAL_FDS, 691, 0, 106),
    ],
)
def test_dependency_tasks_match_reference_counts(load_task, argument, row_count, certain_count, query_count):
    task = load_task(argument)
    certificate = task.run_certify()
    certificate.check_witnesses()
    assert len(task.train) == row_count
    assert certificate.summary().startswith(
        f"{certain_count} of {query_count} predictions certain, {query_count - certain_count} unc"
    )


def test_penguins_match_reference_counts():
    assert [count_certain(tasks.load_penguins().run_certify(k=k)) for k in (1, 3, 5)] == [0, 57, 67]


def is_certain_in_extreme_worlds(abv, ibu, labels, query, compute_keys):
    """Return whether both extreme worlds, with one label's rows nearest and the rest farthest, have one
    winner.
    """
    low, high, is_recorded = np.nanmin(ibu), np.nanmax(ibu), ~np.isnan(ibu)
    nearest_ibu, farthest_ibu = (
        np.clip(query[1], low, high),
        low if query[1] - low > high - query[1] else high,
    )
    winners = set()
    for label in (False, True):
        keys = compute_keys(
            abv, np.where(is_recorded, ibu, np.where(labels == label, nearest_ibu, farthest_ibu)), query
        )
        winners.add(labels[np.argsort(keys, kind="stable")[:3]].sum() >= 2)
    return len(winners) == 1


def test_missing_ibu_results_depend_on_rounding_only_at_ties():
    task = tasks.load_beers(missing_ibu=True)
    quantiles = task.train["ibu"].quantile([0, 0.25, 0.5, 0.75, 1]).tolist()
    assert count_certain(task.run_certify(choices={"ibu": quantiles})) == 249
    abv, ibu, labels = (task.train[name].to_numpy() for name in ("abv", "ibu", "y"))
    masks_by_scale = []
    for ddof in (0, 1):
        abv_scale, ibu_scale = task.train[task.features].std(ddof=ddof)
        actual = (task.run_certify(scale=[abv_scale, ibu_scale]).to_frame()["status"] == "certain").tolist()

        def compute_keys(abv, ibu, query):
            return (abv / abv_scale - query[0] / abv_scale) ** 2 + (
                ibu / ibu_scale - query[1] / ibu_scale
            ) ** 2

        assert actual == [
            is_certain_in_extreme_worlds(abv, ibu, labels, query, compute_keys)
            for query in task.queries.to_numpy()
        ]
        masks_by_scale.append(actual)
    # In whole thousandths, with ibu weighted by a ratio of integers, every key is exact.
    ratio = Fraction(1000 * abv_scale / ibu_scale).limit_denominator(1000)
    train, queries = (
        table.assign(
            abv=(table["abv"] * 1000).round() * ratio.denominator, ibu=table["ibu"] * ratio.numerator
        )
        for table in (task.train, task.queries)
    )
    row_order_mask, any_order_mask = (
        provenn.certify(train, queries, "y", task.features, 3, ties=ties).to_frame()["status"] == "certain"
        for ties in ("row", "any")
    )
    assert row_order_mask.sum() == 99
    assert all(np.array(actual)[any_order_mask].all() for actual in masks_by_scale)
    rounded_result = task.run_certify(ties="any", scale=[1 / (1000 * ratio.denominator), 1 / ratio.numerator])
    assert (rounded_result.to_frame()["status"] == "certain").tolist() == any_order_mask.tolist()


def test_percent_signs_in_beers_are_counted():
    load_beers = pd.read_csv(tasks.TABLE_DIRECTORY / "beers_dirty.csv")
    with pytest.raises(InputError, match="'abv' of the training table has 693 cells that are not numbers"):
        provenn.certify(load_beers, load_beers, "style", ["abv", "ibu"])


@pytest.mark.parametrize(
    "load_task", [tasks.load_beers, lambda: tasks.load_beers(missing_ibu=True), tasks.load_flights]
)
def test_cleaning_order_outperforms_random_order(load_task):
    task, rng = load_task(), np.random.default_rng(0)
    groups = task.find_dirty_groups()
    cleaned_count = sum(map(len, groups)) // 4
    actual = count_certain(
        task.run_certify(task.clean_rows(task.run_certify().cleaning_order().index[:cleaned_count]))
    )
    for _ in range(5):
        rows = np.concatenate([groups[group_index] for group_index in rng.permutation(len(groups))])[
            :cleaned_count
        ]
        assert actual > count_certain(task.run_certify(task.clean_rows(rows)))
