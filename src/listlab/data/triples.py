"""Read a knowledge graph, and give it integer codes."""

from pathlib import Path

import numpy as np
import pandas as pd

from listlab.config.data import Source
from listlab.data.formats.synthetic import generate_triples
from listlab.data.formats.triples import read_triples
from listlab.errors import UserError


def knowledge_graph(
    files: list[Path], source: Source, item_ids: pd.Series, name: str
) -> np.ndarray:
    triples = generate_triples(source) if source.is_synthetic else read_triples(files, source)
    return code_triples(triples, item_ids, name)


def code_triples(triples: pd.DataFrame, item_ids: pd.Series, name: str) -> np.ndarray:
    """Distinct [triples, 3] rows of head, relation, tail. An item's entity has the item's code."""
    mentioned = pd.concat([triples["head"], triples["tail"]]).drop_duplicates()
    is_item = mentioned.isin(item_ids)
    if not is_item.any():
        raise UserError(
            f"The knowledge graph of dataset '{name}' links no item; its heads or tails must use "
            f"the items' ids, such as '{item_ids.iloc[0]}'."
        )
    entities = pd.Index(pd.concat([item_ids, mentioned[~is_item].sort_values()]))
    relations = pd.factorize(triples["relation"], sort=True)[0]
    coded = np.unique(
        np.stack(
            [
                entities.get_indexer(triples["head"]),
                relations,
                entities.get_indexer(triples["tail"]),
            ],
            1,
        ),
        axis=0,
    )
    # Relations are numbered by first appearance in the sorted triples, as in the published code.
    coded[:, 1] = pd.factorize(coded[:, 1])[0]
    return coded.astype(np.int32)
