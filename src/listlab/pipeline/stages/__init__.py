"""One function per rule: it reads its inputs, calls the library and fills its result's folder.

Each imports the library within its body, so that planning a study needs neither pandas nor torch.
"""

from listlab.pipeline.stage import STAGES

# Importing a module registers its stages.
from listlab.pipeline.stages import data, models, report

__all__ = ["STAGES", "data", "models", "report"]
