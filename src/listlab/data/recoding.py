"""Keep the order of an earlier split's lists and items, so that their codes change little."""

from dataclasses import replace

import numpy as np
import pandas as pd

from listlab.data.raw import Raw
from listlab.data.split import Split


def in_order_of(raw: Raw, earlier: Split) -> Raw:
    """What is new follows what `earlier` has.

    Random starts and draws go by code, so the known lists and items then get the same ones again.
    """
    rows, lists = raw.rows, earlier.table("lists").to_pandas()
    known = pd.MultiIndex.from_arrays([earlier.ids("users")[lists["user"]], lists["id"]])
    places = known.get_indexer(pd.MultiIndex.from_frame(rows[["user", "list"]]))
    order = np.argsort(np.where(places < 0, len(known), places), kind="stable")
    present, before = pd.Index(raw.catalogue or rows["item"].unique()), earlier.ids("items")
    items = before[before.isin(present)].append(present[~present.isin(before)].sort_values())
    return replace(raw, rows=rows.iloc[order].reset_index(drop=True), catalogue=items.tolist())
