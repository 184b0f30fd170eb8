"""A few test queries in the user's own words, with what each model offered."""

import numpy as np

from listlab.data.lists import PAD
from listlab.report.results import DatasetResults
from listlab.report.table import Table, plain
from listlab.text import shortened

_EXAMPLES, _ITEMS = 3, 5


def example_tables(results: DatasetResults) -> list[Table]:
    """The lists are drawn at random, so that they flatter no model.

    A report is shared, so no table has the id or title of a list, or the id of its owner.
    """
    split = results.split
    assert split and results.focal
    test, items = results.focal.ranks["full"].holdout, split.table("items").to_pandas()
    names = items["title"].fillna(items["id"]).to_numpy()

    def named(codes: np.ndarray, hits: np.ndarray | None = None) -> str:
        return "; ".join(
            shortened(names[code], 60) + " ✓" * (hits is not None and code in hits)
            for code in codes[codes != PAD]
        )

    def more(word: str, count: int) -> str:
        return f" ({word} {count - _ITEMS:,} more)" if count > _ITEMS else ""

    drawn = np.random.default_rng(0).permutation(len(test.queries))[:_EXAMPLES]
    tables = []
    for number, query in enumerate(drawn, 1):
        code = test.queries[query : query + 1]
        history, targets = (part.padded(code)[0] for part in (test.history, test.targets))
        rows = [
            plain("The list ends with", named(history[-_ITEMS:]) + more("after", len(history))),
            plain("It went on with", named(targets[:_ITEMS]) + more("and", len(targets))),
            *(
                plain(runs.label, named(runs.ranks["full"].top[query, :_ITEMS], targets))
                for runs in results.compared
            ),
        ]
        tables.append(
            Table(
                f"{results.name}-example-{number}",
                f"{results.label}, example list {number}",
                ["Source", "Items"],
                rows,
                f"A list drawn at random, and each model's top {_ITEMS} with its first seed. "
                "✓ marks a hit.",
                focal=2 + results.compared.index(results.focal),
                prose=True,
            )
        )
    return tables
