"""One graph, `infer`, for validation, `predict`, every runtime and the exported file."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, ClassVar, Literal, NoReturn, Self, get_args

import numpy as np
import torch
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor, nn

from poseseg.blocks import ConvNorm, fold
from poseseg.errors import ExportError, WeightsError, warn
from poseseg.files import PathLike, cache_folder
from poseseg.runtime import exports
from poseseg.runtime.building import cache_key, cached_engine, checked_engine, cuda_engine
from poseseg.runtime.engines import CpuEngine
from poseseg.runtime.graph import Engine, Graph, Interface, Outputs
from poseseg.runtime.libraries import fastest_runtime, import_openvino
from poseseg.tasks.stored_model import StoredModel
from poseseg.zoo.stored import Stored

Runtime = Literal["auto", "openvino", "onnxruntime", "torch"]
Precision = Literal["auto", "float32"]
# Arguments that act before or after the graph.
_OUTSIDE_THE_GRAPH = {"detector", "flip_test", "image_size", "score_threshold", "close_ups"}
# So many images in plain PyTorch take about as long as folding.
IMAGES_TO_FOLD = 8


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


class _Absent(nn.Module):
    def forward(self, *inputs: Any, **options: Any) -> NoReturn:
        raise WeightsError("This model is an exported graph, which has no PyTorch layers. Load its weights for them.")


class Deployable(StoredModel):
    """A task provides `infer` and `interface`, and calls `run`.

    Attributes:
        engine: What answers in place of `infer`, if anything does.
        is_optimized: It has no weights to train or to save.
        items_to_build: On so many, an engine saves the time that it took to build; on a tenth, the time to start it.
    """

    engine: Engine | None = None
    is_optimized = False
    _unfolded_key = ""  # by which a folded copy finds the engine of its original
    is_exportable: ClassVar[bool] = True
    items_to_build: ClassVar[int] = 500

    def infer(self, *inputs: Tensor) -> Outputs:
        """The network with its decoding, free of branches on values and of results that vary in length."""
        raise NotImplementedError

    def interface(self) -> Interface:
        raise NotImplementedError

    def run(self, *inputs: np.ndarray | Tensor) -> Outputs:
        """`infer`, by the engine if there is one."""
        with self.predicting():
            if self.engine is not None:
                return self.engine(*map(torch.as_tensor, inputs))
            return self.infer(*(torch.as_tensor(batch, device=self.device) for batch in inputs))

    @contextmanager
    def predicting(self) -> Iterator[None]:
        """Eval mode without gradients, after which a model that was training goes on training."""
        training = [module for module in self.modules() if module.training] if self.training else []
        for module in training:
            module.training = False
        try:
            with torch.no_grad():
                yield
        finally:
            for module in training:
                module.training = True

    def __repr__(self) -> str:
        if not self.is_optimized:
            return super().__repr__()
        return f"{type(self).__name__}(preset={self.preset!r}, optimized: {self.engine or 'torch, folded'})"

    def optimize(self, runtime: Runtime = "auto", precision: Precision = "auto", int8_data: Any = None) -> Self:
        """A new model with the same `predict`, on the fastest runtime installed for this one's device.

        It is checked against PyTorch, and does not follow later changes to this model. On a CPU the first call for a
        set of weights takes some tens of seconds, and later ones start from a cache.

        Args:
            runtime: On a CPU, "auto" is OpenVINO if installed, and otherwise ONNX Runtime. "torch" only folds layers.
            precision: "auto" takes 16 bits where the hardware has them and the check passes.
            int8_data: Labelled photos, as a DataModule or its path. On a CPU, try int8 with ranges from the training
                photos, and keep it if on the validation photos it is faster and loses at most one point.
        """
        for name, value, kind in (("runtime", runtime, Runtime), ("precision", precision, Precision)):
            if value not in get_args(kind):
                raise ValueError(f"{name} must be one of {get_args(kind)}, not {value!r}.")
        if runtime == "openvino":
            import_openvino()
        if self.engine is not None:
            return self._with_other_engine(runtime, precision, int8_data)
        fast = self.folded()
        try:
            fast.engine = self._new_engine(fast, runtime, precision == "auto")
        except ExportError as error:
            if runtime != "auto":
                raise
            warn(f"{self!r} stays in PyTorch. {error}")
        return fast if int8_data is None else fast.in_int8(int8_data)

    def _with_other_engine(self, runtime: Runtime, precision: Precision, int8_data: Any) -> Self:
        """An exported file opens in full precision, and so can be what a faster engine is checked against."""
        engine, fast = self.engine, copy.copy(self)
        if not isinstance(engine, CpuEngine) or engine.reduced_precision or runtime == "torch" or int8_data is not None:
            if (runtime, precision, int8_data) != ("auto", "auto", None):
                raise ValueError(f"{self!r} has its engine already. Optimize the model that it was made from.")
            return fast
        graph, name = Graph(self, self.interface()), fastest_runtime() if runtime == "auto" else runtime
        with suppress(ExportError) if runtime == "auto" else nullcontext():
            fast.engine = checked_engine(graph, engine.graph, name, precision == "auto", engine.weights)
        return fast

    def optimize_for(self, images: float) -> Self:
        """The model that will be done soonest with so many images, counting the time to optimize it. May be itself."""
        starts = images >= self.items_to_build / 10
        if images >= self.items_to_build or (starts and self._is_built()):
            return self.optimize()
        return self.folded_if_useful() if images > IMAGES_TO_FOLD else self

    def folded(self) -> Self:
        """A copy for inference only, with batch norms and parallel branches folded into their convolutions."""
        fast = fold(self)
        fast.is_optimized, fast._unfolded_key = True, self._cache_key()
        return fast

    def folded_if_useful(self) -> Self:
        has_folds = not self.is_optimized and any(isinstance(layer, ConvNorm) for layer in self.network.modules())
        return self.folded() if has_folds else self

    def in_int8(self, data: Any) -> Self:
        raise ValueError(f"int8_data is for models of images, which a {type(self).__name__} is not.")

    def _new_engine(self, fast: Self, runtime: Runtime, reduced_precision: bool) -> Engine | None:
        if not self.is_exportable and runtime not in ("auto", "torch"):
            raise ExportError(f"A {type(self).__name__} runs only in PyTorch.")
        if (
            runtime == "torch"
            or not self.is_exportable
            or (runtime == "auto" and self.device.type not in ("cpu", "cuda"))
        ):
            return None
        if runtime == "auto" and self.device.type == "cuda":
            return cuda_engine(Graph(copy.copy(fast), fast.interface()), reduced_precision)
        graph, entry = Graph(fast.cpu().float(), fast.interface()), fast._cache_entry()
        if not entry.exists():
            rank_zero_info(f"Building an engine for {type(self).__name__}: once, in some tens of seconds.")
        return cached_engine(graph, entry, fastest_runtime() if runtime == "auto" else runtime, reduced_precision)

    def _cache_key(self) -> str:
        unimportant = _OUTSIDE_THE_GRAPH | self.fine_tuning.keys()
        settings = {key: value for key, value in self.hparams.items() if key not in unimportant}
        return self._unfolded_key or cache_key(self.network, settings | {"model": type(self).__name__})

    def _cache_entry(self) -> Path:
        return cache_folder("engines") / f"{self._cache_key()}.onnx"

    def _is_built(self) -> bool:
        """Whether `optimize` would need no export."""
        return (
            self.engine is not None
            or not self.is_exportable
            or self.device.type != "cpu"
            or self._cache_entry().exists()
        )

    def export(self, path: PathLike, int8_data: Any = None) -> list[Path]:
        """Write `infer` with a free batch size, once it is seen to agree with PyTorch. Returns the files written.

        Args:
            path: Its suffix chooses the format: .onnx, .xml for OpenVINO, or .pt2 for torch.export.
            int8_data: As for `optimize`.
        """
        path, stored = Path(path).expanduser(), self.stored()
        if (suffix := path.suffix.lower()) not in exports.SUFFIXES:
            raise ValueError(f"{path}: the suffix chooses the format, and is one of {exports.SUFFIXES}.")
        if suffix == ".pt2" and int8_data is not None:
            raise ValueError("int8_data is for .onnx and .xml files.")
        fast = self.folded().cpu().float()
        graph = Graph(fast, fast.interface())
        header = stored.header() | self.export_facts() | graph.layout() | {"card": stored.card}
        if suffix == ".pt2":
            fast.to(memory_format=torch.contiguous_format)  # the archive stores no other
            exports.write_program(graph, header, stored.state, path)
            return [path]
        if suffix == ".xml":
            import_openvino()
        fast.engine = full = cached_engine(
            graph, fast._cache_entry(), "openvino" if suffix == ".xml" else "onnxruntime", reduced_precision=False
        )
        engine: Any = full if int8_data is None else fast.in_int8(int8_data).engine
        if suffix == ".onnx":
            exports.write_onnx(engine.graph, header, path)
            return [path]
        exports.write_openvino(engine.graph, header, path, graph if engine is full else None)
        return [path, path.with_suffix(".bin")]

    def export_facts(self) -> dict[str, Any]:
        """What a reader of the exported file needs besides its inputs and outputs."""
        skeleton, class_names = getattr(self, "skeleton", None), getattr(self, "class_names", None)
        return {"joints": skeleton and list(skeleton.joints), "class_names": class_names}

    def take_weights(self, stored: Stored) -> None:
        if stored.engine is None:
            return super().take_weights(stored)
        if changed := _changed(stored.arguments, self.hparams):
            raise WeightsError(f"{stored.name} is an exported graph, in which {changed[0]} is fixed. Load its weights.")
        self.network, self.engine, self.is_optimized = _Absent(), stored.engine, True

    def stored(self) -> Stored:
        self._require_weights("saved or exported")
        return super().stored()

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if stage == "fit":
            self._require_weights("trained")

    def _require_weights(self, wish: str) -> None:
        if self.is_optimized:
            raise WeightsError(f"An optimized model cannot be {wish}. Use the model that it was made from.")


def _changed(stored: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [key for key, value in stored.items() if key not in _OUTSIDE_THE_GRAPH and now.get(key) != value]
