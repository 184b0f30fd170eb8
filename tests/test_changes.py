"""A refresh refuses data that differs greatly from the served model's."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import listlab
from listlab.errors import UserError


@cache
def make_rows():
    """The ids of users, lists and items all count from 0, so that a swap changes no id."""
    random = np.random.default_rng(0)
    owners = random.permutation(60)
    rows = [(owners[key], key, item) for key in range(60) for item in random.choice(60, 10, False)]
    return pd.DataFrame(rows, columns=["user", "list", "item"])


def refresh(rows, **options):
    served = listlab.fit("popularity", listlab.Dataset.from_frame(make_rows()))
    return listlab.refresh(served, listlab.Dataset.from_frame(rows), **options)


def repeat_lists(rows, count):
    return pd.concat(rows.assign(list=rows["list"] + 60 * index) for index in range(count))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[:72], "rows fell from 600 to 72"),
        (lambda rows: rows[:10], "users fell from 60 to 1; lists fell from 60 to 1"),
        (lambda rows: rows.assign(user=0), "users fell from 60 to 1"),
        (lambda rows: rows.assign(item=rows["item"] + 50), "only 10 of 60 known items remain"),
        (lambda rows: repeat_lists(rows, 6), "rows grew from 600 to 3,600"),
        (
            lambda rows: rows.rename(columns={"user": "list", "list": "user"}),
            "the columns of users and lists are swapped",
        ),
        (
            lambda rows: rows.assign(list=rows["item"], user=rows["item"], item=rows["list"]),
            "the columns of lists and items are swapped",
        ),
    ],
)
def test_a_broken_export_is_refused_with_its_counts_unless_accepted(change, message):
    rows = change(make_rows())
    with pytest.raises(UserError, match=f"{message}.*accept=True"):
        refresh(rows)
    assert len(refresh(rows, accept=True).known.items) == len(rows)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows[100:],
        lambda rows: repeat_lists(rows, 3),
        lambda rows: repeat_lists(rows, 2)[200:800],
        lambda rows: rows[::-1],
    ],
)
def test_ordinary_change_is_accepted(change):
    rows = change(make_rows())
    assert len(refresh(rows).known.items) == len(rows)
