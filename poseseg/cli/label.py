"""`poseseg label`"""

from functools import partial
from pathlib import Path

from poseseg.cli import verb_parser
from poseseg.cli.photos import add_model_arguments, chosen_model, sped_up, with_progress

_SHOWN = 10


def main(arguments: list[str]) -> int:
    parser = verb_parser("label")
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="a photo, a video, a folder or a quoted pattern")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="copy photos and frames here, named for Labelme to show the least certain first; default: in place",
    )
    parser.add_argument("--limit", type=int, help="label only this many photos, the least certain")
    parser.add_argument("--every", type=float, default=1.0, help="seconds between a video's frames; default: 1")
    add_model_arguments(parser)
    options = parser.parse_args(arguments)

    from poseseg.labeling import prelabel
    from poseseg.media import IMAGE_SUFFIXES, find_files
    from poseseg.media.video import VIDEO_SUFFIXES

    paths = find_files(options.sources, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    model, keywords = chosen_model(options)
    model = sped_up(model, options.runtime, paths, options.every)
    progress = partial(with_progress, title="Labelling")
    outcome = prelabel(model, options.sources, options.output, options.limit, options.every, progress, **keywords)
    print(
        f"Wrote {len(outcome.written)} model-labelled files; {len(outcome.already_labelled)} photos had labels already."
    )
    if outcome.written:
        print("Least certain first:")
        for file, certainty in outcome.written[:_SHOWN]:
            print(f"  {certainty:.2f}  {file}")
        print("Open the folder in Labelme, correct each photo, and untick its flag 'model-labelled'.")
    if outcome.unreadable:
        print(f"{len(outcome.unreadable)} files could not be read; the warnings above name them.")
    return int(bool(outcome.unreadable))
