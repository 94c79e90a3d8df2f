"""Masks, boxes, skeletons and captions over an image."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from poseseg.media import ImageLike, read_image
from poseseg.structures import Instances
from poseseg.structures.anatomy import side_and_part

Colour = tuple[int, int, int]

# Okabe and Ito's palette, which colour-blind readers can tell apart.
SIDE_COLOURS: dict[str, Colour] = {"left": (86, 180, 233), "right": (230, 159, 0), "": (240, 228, 66)}
_INSTANCE_COLOURS: list[Colour] = [(0, 158, 115), (0, 114, 178), (204, 121, 167), (170, 115, 0), (90, 90, 90)]
_ALERT: Colour = (235, 0, 0)
_SUBPIXEL_BITS = 4


def draw_instances(
    instances: Instances,
    image: ImageLike | None = None,
    joint_threshold: float = 0.3,
    captions: Sequence[str] | None = None,
    alerts: Sequence[bool] = (),
) -> np.ndarray:
    """A new uint8 RGB image (H, W, 3).

    Left is blue and right is orange. A hidden joint is a ring, and its limbs are dashed. `alerts` are red.
    """
    source = next((s for s in (image, instances.image, instances.image_path) if s is not None), None)
    if source is None:
        raise ValueError("These instances do not know their image. Pass it: plot(image).")
    canvas = read_image(source)
    boxes = instances.boxes.float().numpy(force=True)
    longest = max(canvas.shape[:2])
    classes = instances.labels if len(instances.class_names or ()) > 1 else None
    identities = next((ids for ids in (instances.track_ids, classes) if ids is not None), range(len(boxes)))
    colours = [_INSTANCE_COLOURS[int(identity) % len(_INSTANCE_COLOURS)] for identity in identities]
    colours = [_ALERT if alert else colour for colour, alert in zip_longest(colours, alerts)]

    for i, (box, colour) in enumerate(zip(boxes, colours, strict=True)):
        if (masks := instances[i].masks) is not None:
            mask = masks[0].numpy(force=True)
            canvas[mask] = canvas[mask] // 2 + np.array(colour, np.uint8) // 2
        cv2.rectangle(canvas, _fixed(box[:2]), _fixed(box[2:]), colour, 1 + longest // 600, cv2.LINE_AA, _SUBPIXEL_BITS)
    if instances.keypoints is not None:
        for person, box in zip(instances, boxes, strict=True):
            _draw_pose(canvas, person, joint_threshold, width=max(1, round(min(max(box[2:] - box[:2]), longest) / 150)))

    for caption, box, colour in zip(captions or map(_caption, instances), boxes, colours, strict=True):
        if caption:
            label = _label(caption, colour, max(11, longest // 55))
            x, y = np.nan_to_num(box[:2]).clip(0, canvas.shape[1::-1]).astype(int)
            place = canvas[y : y + label.shape[0], x : x + label.shape[1]]
            place[:] = label[: place.shape[0], : place.shape[1]]
    return canvas


@lru_cache(256)
def _label(text: str, colour: Colour, size: int) -> np.ndarray:
    """White on a colour. Kept, because a video shows the same few on every frame."""
    font, text = ImageFont.load_default(size), " ".join(text.split())[:100]
    label = Image.new("RGB", (int(font.getlength(text)) + 6, round(1.25 * size)), colour)
    ImageDraw.Draw(label).text((3, 0), text, "white", font)
    return np.asarray(label)


def _fixed(point: np.ndarray) -> list[int]:
    return (point.clip(-1e5, 1e5) * (1 << _SUBPIXEL_BITS)).round().astype(int).tolist()


def _draw_pose(canvas: np.ndarray, person: Instances, joint_threshold: float, width: int) -> None:
    points, scores = (tensor[0].float().numpy(force=True) for tensor in person.pose())
    shown = (scores >= joint_threshold) & np.isfinite(points).all(1)
    hidden = np.zeros_like(shown) if person.visibility is None else (person.visibility[0] < 0.5).numpy(force=True)
    sides = [side_and_part(name)[0] for name in person.skeleton.joints] if person.skeleton else [""] * len(points)

    for a, b in person.skeleton.limbs if person.skeleton else ():
        if shown[a] and shown[b]:
            dashes = 1 + int(min(np.hypot(*(points[a] - points[b])) / (8 * width), 50)) if hidden[a] | hidden[b] else 0
            stops = np.linspace(points[a], points[b], 2 * dashes + 2)
            colour = SIDE_COLOURS[sides[a] if sides[a] == sides[b] else ""]
            for start, end in zip(stops[::2], stops[1::2], strict=True):
                cv2.line(canvas, _fixed(start), _fixed(end), colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)
    for joint in np.flatnonzero(shown):
        radius, thickness = (2 * width + 2, (width + 1) // 2) if hidden[joint] else (width + 1 + width // 2, cv2.FILLED)
        centre, colour = _fixed(points[joint]), SIDE_COLOURS[sides[joint]]
        cv2.circle(canvas, centre, radius << _SUBPIXEL_BITS, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def _caption(instance: Instances) -> str:
    words = []
    if instance.track_ids is not None:
        words.append(f"#{int(instance.track_ids)}")
    if instance.labels is not None and instance.class_names and len(instance.class_names) > 1:
        words.append(instance.class_names[int(instance.labels)])
    if instance.scores < 1:
        words.append(f"{float(instance.scores):.2f}")
    return " ".join(words)
