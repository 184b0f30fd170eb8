"""Fixed arrays inside a module."""

import numpy as np
import torch
from torch import nn


class Buffers(nn.Module):
    """Arrays that move to the model's device with it, and are not saved with it."""

    def keep(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(array), persistent=False)
