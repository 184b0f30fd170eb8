"""Keep the rows that are rated highly enough. A low rating is no wish for more of the same."""

from dataclasses import replace

import numpy as np
import pandas as pd

from listlab.config.data import Source
from listlab.data.formats.cells import Cells, shown
from listlab.data.formats.header import Question, words
from listlab.data.formats.times import MISSING, to_numbers
from listlab.errors import UserError

_VERDICTS = dict.fromkeys(("true", "yes", "like", "liked", "up", "positive"), "1")
_VERDICTS |= dict.fromkeys(("false", "no", "dislike", "disliked", "down", "negative"), "0")


def _ratings(values: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(values)
    texts = pd.Series(distinct).str.lower().str.replace(",", ".").replace(_VERDICTS)
    return to_numbers(texts)[codes]


def well_rated(cells: Cells, source: Source) -> tuple[Cells, dict[str, int]]:
    """The cells that remain, and the counts of the others."""
    least, frame = source.min_rating, cells.frame
    if least == "any" or ("rating" not in frame and least is None):
        return cells, {}
    if "rating" not in frame:
        raise UserError(
            f"{cells.name} has no rating for `min_rating`; set `columns: {{rating: ...}}`."
        )
    ratings, (name,) = _ratings(frame["rating"]), cells.found.names("rating")[:1]
    rated = ratings[~np.isnan(ratings)]
    if least is None:
        # A record label is a name, and never mostly a number.
        if words(name).endswith("label") and 2 * len(rated) < (frame["rating"] != "").sum():
            return replace(cells, frame=frame.drop(columns="rating")), {}
        likely = float(np.ceil(0.8 * rated.max())) if len(rated) else 4
        raise Question(
            f"{cells.name} has the rating column {shown(name)}; set `min_rating: {likely:g}` to "
            "keep the rows with that or more, or `min_rating: any` to keep all.",
            {"min_rating": int(likely) if len(rated) else "any"},
        )
    empty = frame["rating"].isin(MISSING).to_numpy()
    cells.refuse(np.isnan(ratings) & ~empty, "rating", "has the rating {}; give it a plain number.")
    if not (kept := ratings >= least).any():
        raise UserError(f"{cells.name} has no rating of {least:g} or more; lower `min_rating`.")
    dropped = {"no rating": int(empty.sum()), "rating too low": int((ratings < least).sum())}
    return replace(cells, frame=frame[kept]), dropped
