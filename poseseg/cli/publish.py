"""`poseseg publish`"""

from pathlib import Path

from poseseg.cli import verb_parser
from poseseg.zoo.registry import BUNDLED_FOLDER, WEIGHTS


def main(arguments: list[str]) -> None:
    parser = verb_parser("publish")
    parser.add_argument("weights", nargs="*", help="zoo names or weights folders; default: all bundled weights")
    parser.add_argument("--to", required=True, metavar="ORG", help="a user or organisation; or OWNER/NAME for one set")
    parser.add_argument("--public", action="store_true", help="make new repositories public; default: private")
    options = parser.parse_args(arguments)
    bundled = {name: BUNDLED_FOLDER / name for name, entry in WEIGHTS.items() if entry.hub is None}
    folders = [bundled.get(name, Path(name)).resolve() for name in options.weights or bundled]
    targets = [options.to if "/" in options.to else f"{options.to}/{folder.name}" for folder in folders]
    if len(set(targets)) < len(targets):
        parser.error("two sets of weights would go to one repository. Publish them one at a time, with OWNER/NAME.")

    from poseseg.zoo import hub
    from poseseg.zoo.stored import CARD, CONFIG, TENSORS, read_folder

    for folder in folders:  # refuse a damaged set before uploading any
        read_folder(folder, folder.name)
    for folder, target in zip(folders, targets, strict=True):
        repo_id, revision = hub.upload(folder, [CONFIG, TENSORS, CARD], target, private=not options.public)
        print(f"{folder.name}: poseseg.load({repo_id!r}, revision={revision!r})")
