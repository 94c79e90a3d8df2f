"""What the models that transformers defines and stores have in common."""

from typing import Any, NoReturn

from poseseg.errors import MissingExtraError, WeightsError, first_few
from poseseg.zoo.stored import Stored


def open_pretrained(auto_class: str, source: str, revision: str | None) -> tuple[Any, Any]:
    """A model and its image processor. Only safetensors are read, and a repository's own code is never run."""
    try:
        import transformers
    except ModuleNotFoundError as error:
        raise MissingExtraError(f"{source} needs transformers: pip install 'poseseg[transformers]'") from error
    safely: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    try:
        loader = getattr(transformers, auto_class)
        model, loading = loader.from_pretrained(source, use_safetensors=True, output_loading_info=True, **safely)
        processor = transformers.AutoImageProcessor.from_pretrained(source, **safely)
    except (OSError, ValueError, RuntimeError) as error:
        raise WeightsError(f"transformers could not open {source} from safetensors: {error}") from error
    if missing := sorted(loading["missing_keys"]):
        raise WeightsError(
            f"{source} lacks {len(missing)} tensors, which would stay untrained: {first_few(missing, 3)}."
        )
    return model.eval(), processor


class Borrowed:
    """Predicts, is scored and teaches. Training and saving stay with transformers, whose tensor names may change."""

    def take_weights(self, stored: Stored) -> None:
        """The constructor has read them."""

    def stored(self) -> NoReturn:
        raise WeightsError(f"A {type(self).__name__} is not saved by poseseg. Keep its Hub id or its folder.")

    def on_fit_start(self) -> NoReturn:
        raise WeightsError(f"A {type(self).__name__} is not trained by poseseg. It can label photos, or be a teacher.")
