"""LightningCLI, taught to take weights for `--model` and a path for `--data`."""

import inspect
import json
import warnings
from collections.abc import Callable
from typing import Any

from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from poseseg.cli.recipes import RecipeParser
from poseseg.tasks.trainable import TrainableModel
from poseseg.zoo.registry import MODEL_MODULES, model_class
from poseseg.zoo.stored import open_stored


class ZooCLI(LightningCLI):
    """Parses one verb's arguments and builds `model`, `datamodule` and `trainer`; the verb runs them."""

    def __init__(self, verb: str, arguments: list[str], trainer_defaults: dict[str, Any]) -> None:
        self.verb = verb
        for name in MODEL_MODULES:  # jsonargparse knows a class by its short name once it is imported
            model_class(name)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "LightningCLI's args parameter|.*configure_optimizers` will be overr")
            super().__init__(
                TrainableModel,
                subclass_mode_model=True,
                args=arguments,
                run=False,
                seed_everything_default=0,
                trainer_defaults=trainer_defaults,
                save_config_kwargs={"overwrite": True},
                parser_kwargs={"prog": f"poseseg {verb}"},
                parser_class=RecipeParser,
                load_from_checkpoint_support=False,
            )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--weights", type=str | None, help="Load these, strictly; --model WEIGHTS sets it.")
        parser.add_argument("--output", type=str | None, help="fit: a weights folder to write. validate: a JSON file.")
        if self.verb == "fit":
            parser.add_argument("--start_from", type=str | None, help="Take whichever tensors fit from these weights.")
            parser.add_argument("--ckpt_path", type=str | None, help="A checkpoint to resume from.")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        super().parse_arguments(parser, _spell_out(list(args)))

    def _parse_ckpt_path(self) -> None:
        """Lightning would import whatever class a checkpoint names. `_spell_out` has read it, safely."""

    def instantiate_classes(self) -> None:
        """The data come first, because a model that is to be trained takes its joints and classes from them."""
        if self.config.get("data") is None:
            raise ValueError("Say which labels to use: --data FOLDER.")
        for_data = self.config.clone()
        for_data["model"] = None
        self.config_init = self.parser.instantiate_classes(for_data)
        self.datamodule = self.config_init["data"]

        stored = open_stored(self.config["weights"]) if self.config["weights"] else None
        name = self.config["model.class_path"].rpartition(".")[2]
        arguments = self.config["model"].as_dict().get("init_args", {})
        if self.verb == "fit":
            kept = getattr(self.datamodule, "follows_model", ()) if stored else ()
            resumes = stored is not None and self.config["weights"] == self.config["ckpt_path"]
            for key in () if resumes else arguments.keys() & {"skeleton", "class_names"}.difference(kept):
                unchanged = stored.arguments.get(key) if stored else _default_of(model_class(name), key)
                if json.dumps(arguments[key]) == json.dumps(unchanged):
                    arguments[key] = getattr(self.datamodule, key)
        elif stored is None:
            raise ValueError(f"An untrained {name} has no score worth knowing. Give weights: --model WEIGHTS.")
        self.model = model_class(name)(**arguments)
        if stored:
            self.model.take_weights(stored)
        if self.config.get("start_from"):
            self.model.start_from(self.config["start_from"])
        self._add_configure_optimizers_method_to_model(None)
        self.trainer = self.instantiate_trainer()


def _default_of(cls: type, argument: str) -> Any:
    signatures = (inspect.signature(parent.__init__).parameters for parent in cls.mro())  # type: ignore[misc]
    return next(parameters[argument].default for parameters in signatures if argument in parameters)


def _spell_out(words: list[str]) -> list[str]:
    """`--model WEIGHTS` becomes their class and arguments, and `--data PATH` the DataModule that suits the model."""
    source = _take(words, "--model", unless=_names_a_class)
    path = _take(words, "--data", unless=lambda value: value.endswith("DataModule") or value.startswith("{"))
    given = {word.partition("=")[0] for word in words}
    has_recipe = bool(given & {"-c", "--config"})
    if source is None and not has_recipe and not given & {"--model", "-h", "--help", "--model.help"}:
        source = _take(list(words), "--ckpt_path") or _take(words, "--weights") or "ghrcpn_s"
    named = (_take(list(words), "--model") or "").rpartition(".")[2]
    cls, first = model_class(named) if named in MODEL_MODULES else None, []
    if source is not None:
        stored = open_stored(source)
        cls = model_class(stored.model)
        config = {"class_path": f"{cls.__module__}.{cls.__name__}", "init_args": cls.fine_tuning | stored.arguments}
        first = [f"--model={json.dumps(config)}", f"--weights={source}"]
    if path is not None and cls is not None and not has_recipe:
        first.append(f"--data={cls.datamodule_class.__module__}.{cls.datamodule_class.__name__}")
    return [*first, *words, *([] if path is None else [f"--data.path={path}"])]


def _names_a_class(value: str) -> bool:
    return value.startswith("{") or value in MODEL_MODULES or value.startswith("poseseg.")


def _take(words: list[str], option: str, unless: Callable[[str], bool] = lambda value: False) -> str | None:
    """Remove `option VALUE` or `option=VALUE` from the words, and return the value."""
    for i, word in enumerate(words):
        name, joined, value = word.partition("=")
        if name == option and (joined or i + 1 < len(words)) and not unless(value := value if joined else words[i + 1]):
            del words[i : i + (1 if joined else 2)]
            return value
    return None
