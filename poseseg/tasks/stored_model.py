"""Presets, and the way between a model and its stored forms."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import lightning as L
import torch
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor, nn

from poseseg.errors import WeightsError, first_few
from poseseg.files import PathLike
from poseseg.zoo import hub, registry
from poseseg.zoo.card import write_card
from poseseg.zoo.checkpoints import WholeCheckpoints
from poseseg.zoo.foreign import read_foreign
from poseseg.zoo.hrnet_names import translate_hrnet
from poseseg.zoo.stored import CARD, CHECKPOINT_KEY, CONFIG, TENSORS, Stored, check_header, open_stored, write_folder


class StoredModel(L.LightningModule):
    """A `network` and the JSON-plain constructor arguments, `hparams`, that rebuild it.

    Attributes:
        presets: Named sizes, the paper's first and the smallest last. Stored weights name theirs, so one never changes.
        fine_tuning: The training settings that loaded weights start with. A weights folder stores none of its own.
        identity: Arguments that give the outputs their meaning, and so must agree with a checkpoint's.
    """

    presets: ClassVar[Mapping[str, Any]]
    fine_tuning: ClassVar[dict[str, Any]]
    identity: ClassVar[tuple[str, ...]] = ("preset",)
    network: nn.Module

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        registry.register(cls)

    def __init__(self, preset: str | None = None) -> None:
        super().__init__()
        self.preset = preset or next(iter(self.presets))
        if self.preset not in self.presets:
            raise ValueError(f"{type(self).__name__} has no preset {preset!r}. Choose from {list(self.presets)}.")
        self.save_hyperparameters({"preset": self.preset})
        self.training_facts: dict[str, Any] = {}
        self._base_name, self._base_card, self._is_base = "", "", False

    def __repr__(self) -> str:
        name, millions = type(self).__name__, sum(parameter.numel() for parameter in self.network.parameters()) / 1e6
        note = "" if self.preset == next(iter(self.presets)) else f"; the paper's full model is {name}()"
        return f"{name}(preset={self.preset!r}, {millions:.1f} M parameters{note})"

    @classmethod
    def from_pretrained(cls, source: PathLike | None = None, revision: str | None = None, **overrides: Any) -> Self:
        """Trained weights, in eval mode: the default ones, a zoo name, a Hub id, a folder or a Lightning checkpoint.

        `overrides` replace stored constructor arguments. With a new `skeleton` or `class_names`, joints and classes of
        the same name keep their weights.
        """
        defaults = [name for name, entry in registry.WEIGHTS.items() if entry.model in (c.__name__ for c in cls.mro())]
        if source is None and not defaults:
            raise WeightsError(
                f"{cls.__name__} has no default weights. Name some, or use one of {list(registry.WEIGHTS)}."
            )
        stored = open_stored(defaults[0] if source is None else source, revision)
        if stored.model not in (parent.__name__ for parent in cls.mro()):
            raise WeightsError(f"{source} holds a {stored.model}, not a {cls.__name__}. poseseg.load opens any model.")
        return cls.from_stored(stored, **overrides)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: PathLike, map_location: Any = None, **overrides: Any) -> Self:  # type: ignore[override]
        """As `from_pretrained`. Lightning's own version would call any function that a checkpoint names."""
        return cls.from_pretrained(Path(checkpoint_path), **overrides).to(map_location or "cpu")

    @classmethod
    def from_stored(cls, stored: Stored, **overrides: Any) -> Self:
        try:
            model = cls(**cls.fine_tuning | stored.arguments | overrides)
            model.take_weights(stored)
        except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError) as error:
            if overrides or isinstance(error, WeightsError):
                raise
            raise WeightsError(f"The arguments stored in {stored.name} do not fit {cls.__name__}: {error}") from error
        return model.eval()

    def take_weights(self, stored: Stored) -> None:
        """Load every tensor or raise. Only the outputs that `adapt` declares new stay untrained."""
        state, news = self.adapt(dict(stored.state), stored.arguments)
        own = self.network.state_dict()
        problems = {
            "missing": [key for key in own if key not in state],
            "unexpected": [key for key in state if key not in own],
            "of another shape": [key for key in own if key in state and own[key].shape != state[key].shape],
        }
        if any(problems.values()):
            found = "; ".join(f"{len(keys)} {kind} ({first_few(keys, 3)})" for kind, keys in problems.items() if keys)
            raise WeightsError(f"The tensors of {stored.name} do not fit {self!r}: {found}.")
        self.network.load_state_dict(state)
        self._base_name, self._base_card, self._is_base = stored.name, stored.card, not news
        for line in news:
            rank_zero_info(f"{stored.name}: {line}")

    def start_from(self, source: PathLike) -> Self:
        """Take from any other weights the tensors whose names and shapes fit, and list what stays untrained.

        A .pth file is read as an HRNet of the official code, mmpose or timm, such as their ImageNet weights.
        """
        path, own = Path(source).expanduser(), self.network.state_dict()
        is_foreign = path.suffix == ".pth"
        stored = (
            Stored("", {}, translate_hrnet(read_foreign(path)[0]), name=path.name)
            if is_foreign
            else open_stored(source)
        )
        taken = {key: tensor for key, tensor in stored.state.items() if key in own and own[key].shape == tensor.shape}
        if not taken:
            raise WeightsError(f"No tensor of {stored.name} fits {self!r}.")
        self.network.load_state_dict(taken, strict=False)
        self._base_name, self._base_card, self._is_base = stored.name, stored.card, False
        fresh = list(dict.fromkeys(".".join(key.split(".")[:2]) for key in own if key not in taken))
        rank_zero_info(f"{stored.name}: took {len(taken)} of {len(own)} tensors. The rest lie in: {', '.join(fresh)}")
        return self

    def adapt(self, state: dict[str, Tensor], arguments: Mapping[str, Any]) -> tuple[dict[str, Tensor], list[str]]:
        """Fit tensors that were stored with other `arguments` to this model, and say what was left out or is new."""
        return state, []

    def switch_output(self, state: dict[str, Tensor], prefix: str, name: str, on: bool) -> str:
        """Replace the stored tensors under a prefix by this model's untrained ones, if it has any. Returns the news."""
        for key in [key for key in state if key.startswith(prefix)]:
            del state[key]
        state |= {key: tensor for key, tensor in self.network.state_dict().items() if key.startswith(prefix)}
        return f"{'new, untrained' if on else 'skipped'} output: {name}"

    def stored(self) -> Stored:
        arguments = {key: value for key, value in self.hparams.items() if key not in self.fine_tuning}
        return Stored(type(self).__name__, arguments, self.network.state_dict(), self._card())

    def _card(self) -> str:
        if self._is_base and self._base_card:
            return self._base_card
        return write_card(type(self).__name__, self.hparams, self.training_facts, self._base_name, self._base_card)

    def save_pretrained(self, folder: PathLike, half: bool = False) -> None:
        """Write config.json, model.safetensors and a model card. `half` halves the size by storing float16."""
        if self._trainer is None or self.trainer.is_global_zero:
            write_folder(self.stored(), Path(folder).expanduser(), half)

    def push_to_hub(self, repo_id: str, private: bool = True, token: str | None = None) -> str:
        """Upload to the Hugging Face Hub. A new repository is private unless told otherwise. Returns the revision."""
        with tempfile.TemporaryDirectory() as folder:
            write_folder(self.stored(), Path(folder))
            return hub.upload(Path(folder), [CONFIG, TENSORS, CARD], repo_id, private, token)[1]

    def setup(self, stage: str) -> None:
        if type(self.trainer.strategy.checkpoint_io) is TorchCheckpointIO:  # a user's own plugin stays
            self.trainer.strategy.checkpoint_io = WholeCheckpoints()

    def on_train_start(self) -> None:
        self._is_base = False

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        header = Stored(type(self).__name__, dict(self.hparams), {}).header()
        checkpoint[CHECKPOINT_KEY] = header | {"card": self._card()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        arguments = check_header(checkpoint.get(CHECKPOINT_KEY), "The checkpoint")["arguments"]
        if changed := [key for key in self.identity if arguments.get(key) != self.hparams[key]]:
            raise WeightsError(f"The checkpoint has another {changed[0]} than this model. Open it with poseseg.load.")
        self._is_base = False


def distinct_classes(class_names: Sequence[str]) -> list[str]:
    if isinstance(class_names, str) or not 0 < len(set(class_names)) == len(class_names):
        raise ValueError(f"class_names must be a list of different names, not {class_names!r}.")
    return list(class_names)


def class_sources(old: Sequence[str], new: Sequence[str]) -> list[int | None]:
    """Where each new class is among the old ones."""
    return [old.index(name) if name in old else None for name in new]


def carry_rows(fresh: Tensor, stored: Tensor, sources: list[int | None]) -> Tensor:
    """Row i of `stored`'s first axis goes where `sources` names i; where that is None, `fresh` keeps its own row."""
    return torch.stack([fresh[i] if row is None else stored[row].to(fresh) for i, row in enumerate(sources)])


def changes(
    kind: str, old: list[str] | tuple[str, ...], new: list[str] | tuple[str, ...], sources: list[int | None]
) -> list[str]:
    """Lines that list the joints or classes whose weights `carry_rows` leaves fresh or drops."""
    lists = {
        f"new, untrained {kind}": [name for name, row in zip(new, sources, strict=True) if row is None],
        f"skipped {kind}": [name for row, name in enumerate(old) if row not in sources],
    }
    return [f"{title}: {', '.join(names)}" for title, names in lists.items() if names]
