"""Asymmetric SVD (Koren): a list is the scaled sum over its items, and has no vector of its own."""

from listlab.models.base import TrainingData
from listlab.models.factor.settings import AsysvdSettings
from listlab.models.factor.squared_error import SquaredErrorModel


class AsySVD(SquaredErrorModel[AsysvdSettings]):
    def __init__(self, settings: AsysvdSettings, data: TrainingData) -> None:
        super().__init__(settings, data, free_vectors=False, implicit_term=True)
