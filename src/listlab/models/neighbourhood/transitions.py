"""What follows and what precedes a list's latest items in the training lists.

T[a, b] = sum over lists of 1 / (how many steps b stands after a), over sqrt(pop_a pop_b)
f(i) = pop_i^popularity sum over the list's items j of decay^age(j) (T[j, i] + backward T[i, j])
"""

import scipy.sparse as sp

from listlab.features.transitions import strongest, transitions
from listlab.models.base import Queries, Session
from listlab.models.neighbourhood.products import ItemItemModel
from listlab.models.neighbourhood.settings import TransitionsSettings


class Transitions(ItemItemModel[TransitionsSettings]):
    def fit(self, session: Session) -> None:
        settings, counts = self.settings, self.data.lists.item_counts
        counted = transitions(self.data.lists)
        forward, backward = (
            strongest(table, counts, settings.top_k) for table in (counted, counted.T.tocsr())
        )
        both = forward + settings.backward * backward
        self.store((both @ sp.diags_array(counts**settings.popularity)).tocsr())

    def profile(self, queries: Queries) -> sp.csr_array:
        return queries.bag(self.n_items, self.settings.decay)
