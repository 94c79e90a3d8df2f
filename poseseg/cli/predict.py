"""`poseseg predict`"""

import argparse
import json
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

from poseseg.cli import verb_parser
from poseseg.cli.photos import add_model_arguments, chosen_model, sped_up, with_progress
from poseseg.errors import DataError, warn
from poseseg.files import distinct_names


def main(arguments: list[str]) -> int:
    parser = verb_parser("predict")
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="an image, a video, a folder or a quoted pattern")
    parser.add_argument("-o", "--output", type=Path, default=Path("predictions"), help="default: %(default)s/")
    parser.add_argument("--no_pictures", "--no-pictures", action="store_true", help="write only the JSON files")
    parser.add_argument(
        "--activation", action="store_true", help="one-stage models: also draw a heat map of the evidence"
    )
    parser.add_argument("--masks", action="store_true", help="hand models: also write each photo's mask as a PNG")
    add_model_arguments(parser)
    options = parser.parse_args(arguments)

    from poseseg.media import IMAGE_SUFFIXES, find_files
    from poseseg.media.video import VIDEO_SUFFIXES

    paths = find_files(options.sources, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    model, keywords = chosen_model(options)
    if options.activation and not hasattr(model, "plot_activation"):
        raise ValueError(f"--activation is for one-stage models, which {options.model} is not.")
    if options.masks and not getattr(model, "has_masks", False):
        raise ValueError(f"--masks is for models with masks, which {options.model} is not.")
    model = sped_up(model, options.runtime, paths)
    stems = {path: options.output / name for path, name in zip(paths, distinct_names(paths), strict=True)}
    videos = {path: stems.pop(path) for path in paths if path.suffix.lower() in VIDEO_SUFFIXES}
    failed = _photos(model, keywords, stems, options) if stems else 0
    for path, stem in videos.items():
        try:
            _video(model, keywords, path, stem, options)
        except DataError as error:
            warn(str(error))
            failed += 1
    if failed:
        print(f"{failed} files could not be read; the warnings above name them.")
    return int(failed > 0)


def _photos(model: Any, keywords: dict[str, Any], stems: dict[Path, Path], options: argparse.Namespace) -> int:
    from poseseg.media import DRAWN_MARK, save_image

    results = with_progress(model.predict_each(list(stems), **keywords), len(stems), "Predicting")
    instances, failed = 0, 0
    for stem, result in zip(stems.values(), results, strict=True):
        instances, failed = instances + len(result), failed + bool(result.error)
        result.save_json(f"{stem}{DRAWN_MARK}.json")
        if result.error:
            continue
        if not options.no_pictures:
            save_image(result.plot(), f"{stem}{DRAWN_MARK}.jpg")
        if options.activation:
            save_image(model.plot_activation(result.image), f"{stem}.activation{DRAWN_MARK}.jpg")
        if options.masks:
            result.save_mask(f"{stem}.mask{DRAWN_MARK}.png")
    print(f"Found {instances} instances in {len(stems) - failed} images. Results are in {options.output}.")
    return failed


def _video(model: Any, keywords: dict[str, Any], path: Path, stem: Path, options: argparse.Namespace) -> None:
    from poseseg.drawing import draw_instances
    from poseseg.media import DRAWN_MARK
    from poseseg.media.video_writer import VideoWriter

    results = model.track(path, **keywords)
    frames, first = 0, next(results, None)
    if first is None:
        raise DataError(f"{path} has no frames.")
    stem.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        lines = stack.enter_context(Path(f"{stem}{DRAWN_MARK}.jsonl").open("w", encoding="utf-8"))
        video = None if options.no_pictures else stack.enter_context(VideoWriter(Path(f"{stem}{DRAWN_MARK}.mp4")))
        for time, found in with_progress(chain([first], results), None, "Tracking"):
            lines.write(json.dumps({"frame": frames, "time": time} | found.to_dict()) + "\n")
            frames += 1
            if video:
                video.write(draw_instances(found), time)
    print(f"Went through {frames} frames of {path.name}. Results are in {options.output}.")
