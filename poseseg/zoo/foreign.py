"""Reading the tensors out of other projects' pickled checkpoints, without running any of their code."""

import pickle
import tarfile
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from poseseg.errors import WeightsError
from poseseg.zoo.archives import opening_torch_file


class _Inert(dict[Any, Any]):
    """Stands in for any class or function that a pickle names, and swallows whatever is done to it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __call__(self, *args: Any) -> "_Inert":
        return _Inert()

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __setstate__(self, state: Any) -> None:
        pass

    append = extend = add = __setstate__


class _TensorsOnly(pickle._Unpickler):
    """The compiled unpickler would allocate as many memo slots as one damaged number names."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        # A pickle can set attributes on whatever it is handed, so it gets throw-away objects.
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda storage, offset, size, stride, *_: torch._utils._rebuild_tensor(storage, offset, size, stride)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        return type("Inert", (_Inert,), {})


_PICKLE = SimpleNamespace(__name__=__name__, Unpickler=_TensorsOnly, load=lambda f, **kw: _TensorsOnly(f, **kw).load())


def read_foreign(path: Path) -> tuple[dict[str, Tensor], str]:
    """A checkpoint's state dict, and the text of the training config if mmpose stored one."""
    with opening_torch_file(path) as names:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path), ""
        # Neither kind goes through the unpickler that torch.load is given.
        if tarfile.is_tarfile(path) if names is None else any(n.lower().endswith("constants.pkl") for n in names):
            raise WeightsError(f"{path} is a TorchScript or tar archive, which could run code. Save its state_dict.")
        content = torch.load(path, map_location="cpu", pickle_module=_PICKLE, weights_only=False)
    content = content if isinstance(content, dict) else {}
    state = next((content[key] for key in ("best_state_dict", "state_dict") if key in content), content)
    tensors = {str(k): v for k, v in state.items() if isinstance(v, Tensor)} if isinstance(state, dict) else {}
    if not tensors:
        raise WeightsError(f"{path} holds no state_dict. Pickled objects are never opened, as they could run code.")
    meta = content.get("meta")
    return tensors, str(meta.get("cfg") or meta.get("config") or "") if isinstance(meta, dict) else ""
