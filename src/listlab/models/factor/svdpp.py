"""SVD++ (Koren): a free vector per list, with or without the sum over its items."""

from listlab.models.base import TrainingData
from listlab.models.factor.settings import SvdppSettings
from listlab.models.factor.squared_error import SquaredErrorModel


class SVDpp(SquaredErrorModel[SvdppSettings]):
    def __init__(self, settings: SvdppSettings, data: TrainingData) -> None:
        super().__init__(settings, data, free_vectors=True, implicit_term=settings.implicit_term)
