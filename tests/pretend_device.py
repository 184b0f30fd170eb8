"""A second device for machines that have none. Its tensors hold real values, and refuse what a
GPU's would: meeting a CPU tensor, and being read as NumPy arrays.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("pretend")
DEVICE = torch.device("pretend", 0)
aten = torch.ops.aten
# CUDA lets these take their indices from the CPU.
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class Held(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        tensor.held = held
        return tensor

    def __repr__(self):
        return f"Held({self.held})"

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return _run(op, args, kwargs or {})


def _run(op, args, kwargs):
    tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
    held, place = any(isinstance(one, Held) for one in tensors), kwargs.get("device")
    if not held and not (place and place.type == DEVICE.type):
        return op(*args, **kwargs)
    checked = [args[0], *args[2:3]] if op.overloadpacket in _INDEXING else tensors
    on_host = [one for one in checked if not isinstance(one, Held) and one.dim()]
    if on_host and held and op is not aten.copy_.default:
        raise RuntimeError(f"{op} got tensors on two devices")
    plain = tree_map(lambda one: one.held if isinstance(one, Held) else one, (args, kwargs))
    out = op(*plain[0], **plain[1] | ({"device": torch.device("cpu")} if place else {}))
    if (place and place.type == "cpu") or (op is aten.copy_.default and args[0].is_cpu):
        return out
    out = tree_map(lambda one: Held(one) if isinstance(one, torch.Tensor) else one, out)
    return return_and_correct_aliasing(op, args, kwargs, out) if held and out is not None else out


@torch.library.impl("aten::_thnn_fused_gru_cell", "AutogradPrivateUse1")
def _gru_cell(of_input, of_state, state, input_bias, state_bias):
    """Torch calls this on every device but the CPU, for which it has no code."""
    x, h = (of_input + input_bias).chunk(3, 1), (of_state + state_bias).chunk(3, 1)
    reset, update = (x[0] + h[0]).sigmoid(), (x[1] + h[1]).sigmoid()
    return torch.lerp((x[2] + reset * h[2]).tanh(), state, update), state


class Pretending(TorchDispatchMode):
    """Within it, tensors can be made on DEVICE."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return _run(op, args, kwargs or {})
