"""`poseseg predict`"""

from pathlib import Path

from poseseg.cli import verb_parser
from poseseg.cli.photos import add_model_arguments, chosen_model, with_progress
from poseseg.files import distinct_names


def main(arguments: list[str]) -> int:
    parser = verb_parser("predict")
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="an image, a folder or a quoted glob pattern")
    parser.add_argument("-o", "--output", type=Path, default=Path("predictions"), help="default: %(default)s/")
    parser.add_argument("--no_pictures", "--no-pictures", action="store_true", help="write only the JSON files")
    parser.add_argument(
        "--activation", action="store_true", help="one-stage models: also draw a heat map of the evidence"
    )
    add_model_arguments(parser)
    options = parser.parse_args(arguments)

    from poseseg.media import DRAWN_MARK, find_images, save_image

    paths = find_images(options.sources)
    model, keywords = chosen_model(options)
    if options.activation and not hasattr(model, "plot_activation"):
        raise ValueError(f"--activation is for one-stage models, which {options.model} is not.")
    results = with_progress(model.predict_each(paths, **keywords), len(paths), "Predicting")
    instances, failed = 0, 0
    for name, result in zip(distinct_names(paths), results, strict=True):
        instances, failed = instances + len(result), failed + bool(result.error)
        result.save_json(options.output / f"{name}{DRAWN_MARK}.json")
        if not (result.error or options.no_pictures):
            save_image(result.plot(), options.output / f"{name}{DRAWN_MARK}.jpg")
        if options.activation and not result.error:
            save_image(model.plot_activation(result.image), options.output / f"{name}.activation{DRAWN_MARK}.jpg")
    print(f"Found {instances} instances in {len(paths) - failed} images. Results are in {options.output}.")
    if failed:
        print(f"{failed} files could not be read; the warnings above name them.")
    return int(failed > 0)
