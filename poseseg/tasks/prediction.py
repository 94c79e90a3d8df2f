"""`predict` for any kind and number of images, on top of one method that answers a batch of arrays."""

import io
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
import torch
from PIL import Image

from poseseg.errors import DataError, warn
from poseseg.files import PathLike
from poseseg.media import ChannelOrder, ImageLike, find_images, names_many, read_image
from poseseg.media.video import VIDEO_SUFFIXES, read_frames
from poseseg.structures import Instances
from poseseg.tasks.deployable import IMAGES_TO_FOLD, Deployable
from poseseg.tracking import Follower

_BATCH_IMAGES = 8
_BATCH_PIXELS = 8_000_000
_READ_AHEAD = 2


class _Read(NamedTuple):
    path: Path | None
    image: np.ndarray | None
    error: str | None = None


class Predictor(Deployable):
    """Gives `predict` and `predict_each` to a class that has `predict_batch`."""

    # As the detector of a top-down model: the score from which a box is worth a pose.
    person_threshold = 0.3

    def predict_batch(self, images: list[np.ndarray], **options: Any) -> list[Instances]:
        """One result for each uint8 RGB image (H, W, 3)."""
        raise NotImplementedError

    def nothing(self) -> Instances:
        """A result of length 0, with the fields of any other."""
        nothing = Instances(boxes=torch.zeros(0, 4), scores=torch.zeros(0))
        if class_names := getattr(self, "class_names", None):
            nothing = nothing.with_fields(labels=nothing.class_indices(), class_names=class_names)
        if skeleton := getattr(self, "skeleton", None):
            joints = torch.zeros(0, len(skeleton), 2)
            nothing = nothing.with_fields(keypoints=joints, keypoint_scores=joints[..., 0], skeleton=skeleton)
        return nothing

    @overload
    def predict(self, image: list[Any] | tuple[Any, ...], boxes: Any = None, **options: Any) -> list[Instances]: ...
    @overload
    def predict(self, image: ImageLike, boxes: Any = None, **options: Any) -> Instances: ...
    def predict(
        self, image: Any, boxes: Any = None, *, channel_order: ChannelOrder = "rgb", **options: Any
    ) -> Instances | list[Instances]:
        """Find the instances in a path, PIL image, array or tensor. A list, a folder or a glob gives a list.

        Args:
            boxes: For top-down models, (N, 4) xyxy boxes to use instead of the detector's; for a list, a list of them.
            channel_order: "bgr" for arrays from OpenCV.
            options: `score_threshold`, and whatever else this model's `predict_batch` takes.
        """
        is_path = isinstance(image, str | os.PathLike)
        if (
            names_many(image)
            if is_path
            else not isinstance(image, io.BytesIO | Image.Image | np.ndarray | torch.Tensor)
        ):
            results = self.predict_each(image, boxes, channel_order=channel_order, **options)
            # A file can be read again for drawing; keeping its pixels would fill the memory.
            return [result.with_fields(image=None) if result.image_path else result for result in results]
        path = Path(image).expanduser().absolute() if is_path else None
        if path and path.suffix.lower() in VIDEO_SUFFIXES:
            raise DataError(f"{path} is a video. Go through it with: for seconds, found in model.track(path)")
        read = _Read(path, read_image(path or image, channel_order))
        return self._answer([read], None if boxes is None else [boxes], options)[0]

    def predict_each(
        self,
        images: PathLike | Iterable[ImageLike],
        boxes: Iterable[Any] | None = None,
        *,
        channel_order: ChannelOrder = "rgb",
        **options: Any,
    ) -> Iterator[Instances]:
        """As `predict`, one result at a time and in steady memory.

        A file that cannot be read is named in a warning, and gives an empty result whose `error` says why.
        """
        sources = find_images(images) if isinstance(images, str | os.PathLike) else images
        reads = _read_ahead(sources, channel_order)
        pairs = ((read, None) for read in reads) if boxes is None else zip(reads, boxes, strict=True)
        # Folding is for the length of this call, since nothing tells of every change to a model's weights.
        model, count = self, 0
        for batch in _batches(pairs):
            if count <= IMAGES_TO_FOLD < (count := count + len(batch)):
                model = self.folded_if_useful()
            yield from model._answer([r for r, _ in batch], None if boxes is None else [b for _, b in batch], options)

    def track(self, video: PathLike, detect_every: float = 0.4, **options: Any) -> Iterator[tuple[float, Instances]]:
        """For each frame of a video file: its time in seconds, and its instances with `track_ids` and steady joints.

        Args:
            detect_every: Seconds between a top-down model's detections. Every frame gets its own poses regardless.
            options: Those of `predict` and of `poseseg.tracking.Follower`.
        """
        follower = Follower(self.folded_if_useful(), detect_every=detect_every, **options)
        for _, time, image in read_frames(Path(video).expanduser()):
            yield time, follower.step(image, time).with_fields(image=image)

    def _answer(self, reads: list[_Read], boxes: list[Any] | None, options: dict[str, Any]) -> list[Instances]:
        if boxes is not None:
            options = options | {"boxes": [given for given, read in zip(boxes, reads, strict=True) if not read.error]}
        answers = iter(self.predict_batch([read.image for read in reads if read.image is not None], **options))
        for read in reads:
            if read.error:
                warn(read.error)
        return [
            (self.nothing() if error else next(answers)).with_fields(image=image, image_path=path, error=error)
            for path, image, error in reads
        ]


def _read_file(path: Path) -> _Read:
    try:
        return _Read(path, read_image(path))
    except (DataError, FileNotFoundError) as error:
        return _Read(path, None, str(error))


def _read_ahead(sources: Iterable[ImageLike], channel_order: ChannelOrder) -> Iterator[_Read]:
    """Files decode while the network runs. Arrays are copied at once, as their owner may reuse them."""
    with ThreadPoolExecutor(_READ_AHEAD) as pool:
        pending: deque[Future[_Read]] = deque()
        for source in sources:
            if isinstance(source, str | os.PathLike):
                pending.append(pool.submit(_read_file, Path(source).expanduser().absolute()))
            else:
                pending.append(pool.submit(_Read, None, read_image(source, channel_order)))
            if len(pending) > _READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _batches(pairs: Iterable[tuple[_Read, Any]]) -> Iterator[list[tuple[_Read, Any]]]:
    batch, pixels = [], 0
    for read, boxes in pairs:
        batch.append((read, boxes))
        pixels += 0 if read.image is None else read.image.size // 3
        if len(batch) == _BATCH_IMAGES or pixels >= _BATCH_PIXELS:
            yield batch
            batch, pixels = [], 0
    if batch:
        yield batch
