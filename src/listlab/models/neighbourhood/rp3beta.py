"""RP3beta: P3alpha with each candidate's score divided by popularity ** beta (Paudel et al.)."""

from listlab.models.base import TrainingData
from listlab.models.neighbourhood.p3alpha import P3alpha
from listlab.models.neighbourhood.settings import Rp3betaSettings


class RP3beta(P3alpha[Rp3betaSettings]):
    def __init__(self, settings: Rp3betaSettings, data: TrainingData) -> None:
        super().__init__(settings, data, settings.beta)
