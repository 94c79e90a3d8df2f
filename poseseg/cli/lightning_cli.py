"""LightningCLI, taught to take weights for `--model` and a path for `--data`."""

import inspect
import json
import warnings
from typing import Any

from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from poseseg.tasks.image_model import ImageModel
from poseseg.zoo.registry import MODEL_MODULES, model_class
from poseseg.zoo.stored import Stored, open_stored


class ZooCLI(LightningCLI):
    """Parses one verb's arguments and builds `model`, `datamodule` and `trainer`; the verb runs them."""

    def __init__(self, verb: str, arguments: list[str], trainer_defaults: dict[str, Any]) -> None:
        self.verb = verb
        for name in MODEL_MODULES:  # jsonargparse knows a class by its short name once it is imported
            model_class(name)
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "LightningCLI's args parameter|.*configure_optimizers` will be overridden"
            )
            super().__init__(
                ImageModel,
                subclass_mode_model=True,
                args=arguments,
                run=False,
                seed_everything_default=0,
                trainer_defaults=trainer_defaults,
                save_config_kwargs={"overwrite": True},
                parser_kwargs={"prog": f"poseseg {verb}"},
                load_from_checkpoint_support=False,
            )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--weights", type=str | None, help="Start from these; --model WEIGHTS sets it.")
        parser.add_argument("--output", type=str | None, help="fit: a weights folder to write. validate: a JSON file.")
        if self.verb == "fit":
            parser.add_argument("--ckpt_path", type=str | None, help="A checkpoint to resume from.")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        super().parse_arguments(parser, _spell_out(list(args)))

    def instantiate_classes(self) -> None:
        """The data come first, because a model that is to be trained takes its joints and classes from them."""
        if self.config.get("data") is None:
            raise ValueError("Say which labels to use: --data FOLDER.")
        for_data = self.config.clone()
        for_data["model"] = None
        self.config_init = self.parser.instantiate_classes(for_data)
        self.datamodule = self.config_init["data"]

        name = self.config["model.class_path"].rpartition(".")[2]
        arguments = self.config["model"].get("init_args", {})
        arguments = dict(arguments if isinstance(arguments, dict) else arguments.as_dict())
        cls = model_class(name)
        if self.verb == "fit":
            arguments |= {key: getattr(self.datamodule, key) for key in ("skeleton", "class_names") if key in arguments}
        self.model = cls(**arguments)
        if self.config["weights"]:
            self.model.take_weights(open_stored(self.config["weights"]))
        elif self.verb == "validate":
            raise ValueError(f"An untrained {name} has no score worth knowing. Give weights: --model WEIGHTS.")
        self._add_configure_optimizers_method_to_model(None)
        self.trainer = self.instantiate_trainer()


def _spell_out(words: list[str]) -> list[str]:
    """`--model WEIGHTS` becomes their class and arguments, and `--data PATH` the DataModule that suits the model."""
    source = _take(words, "--model", unless=_names_a_class)
    path = _take(words, "--data", unless=lambda value: value.endswith("DataModule") or value.startswith("{"))
    given = {word.partition("=")[0] for word in words}
    has_recipe = bool(given & {"-c", "--config"})
    if source is None and not has_recipe and not given & {"--model", "-h", "--help", "--model.help"}:
        resumed = [words[i + 1] for i, word in enumerate(words[:-1]) if word == "--ckpt_path"]
        source = resumed[0] if resumed else "ghrcpn_s"
    first: list[str] = []
    cls = next((model_class(word) for word in words if word.removeprefix("--model=") in MODEL_MODULES), None)
    if source is not None:
        stored = open_stored(source)
        cls = model_class(stored.model)
        first = [f"--model={_model_config(cls, stored)}", f"--weights={source}"]
    if path is not None and cls is not None and not has_recipe:
        module = cls.datamodule_class
        first.append(f"--data={module.__module__}.{module.__name__}")
    return [*first, *words, *([] if path is None else [f"--data.path={path}"])]


def _model_config(cls: Any, stored: Stored) -> str:
    path = f"{inspect.getmodule(cls).__name__}.{cls.__name__}"  # type: ignore[union-attr]
    return json.dumps({"class_path": path, "init_args": cls.fine_tuning | stored.arguments})


def _names_a_class(value: str) -> bool:
    last = value.rpartition(".")[2]
    return (
        value in MODEL_MODULES or value.startswith("{") or ("." in value and last.isidentifier() and last[0].isupper())
    )


def _take(words: list[str], option: str, unless: Any) -> str | None:
    """Remove `option VALUE` or `option=VALUE` from the words, and return the value."""
    for i, word in enumerate(words):
        name, joined, value = word.partition("=")
        if name == option and (joined or i + 1 < len(words)) and not unless(value := value or words[i + 1]):
            del words[i : i + (1 if joined else 2)]
            return value
    return None
