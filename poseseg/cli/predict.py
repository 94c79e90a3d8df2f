"""`poseseg predict`"""

import os
from pathlib import Path

from poseseg.cli import verb_parser
from poseseg.cli.photos import add_model_arguments, chosen_model, distinct_names, with_progress

# Pictures carry this mark, so that they can neither replace a photo nor be taken for one in a later run.
_MARK = ".pred"


def main(arguments: list[str]) -> int:
    parser = verb_parser("predict")
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="an image, a folder or a quoted glob pattern")
    parser.add_argument("-o", "--output", type=Path, default=Path("predictions"), help="default: %(default)s/")
    parser.add_argument("--no_pictures", "--no-pictures", action="store_true", help="write only the JSON files")
    add_model_arguments(parser)
    options = parser.parse_args(arguments)

    from poseseg.media import find_images, save_image

    found = (Path(os.path.normpath(path.absolute())) for source in options.sources for path in find_images(source))
    paths = [path for path in dict.fromkeys(found) if not path.stem.endswith(_MARK)]
    if not paths:
        raise FileNotFoundError(f"{' '.join(options.sources)} holds only earlier predictions.")
    model, keywords = chosen_model(options)
    results = with_progress(model.predict_each(paths, **keywords), len(paths), "Predicting")
    instances, failed = 0, 0
    for name, result in zip(distinct_names(paths), results, strict=True):
        instances, failed = instances + len(result), failed + bool(result.error)
        result.save_json(options.output / f"{name}{_MARK}.json")
        if not (result.error or options.no_pictures):
            save_image(result.plot(), options.output / f"{name}{_MARK}.jpg")
    print(f"Found {instances} instances in {len(paths) - failed} images. Results are in {options.output}.")
    if failed:
        print(f"{failed} files could not be read; the warnings above name them.")
    return int(failed > 0)
