"""`poseseg demo`"""

from pathlib import Path

from poseseg import load
from poseseg.cli import verb_parser
from poseseg.files import PHOTO


def main(arguments: list[str]) -> None:
    parser = verb_parser("demo")
    parser.add_argument("-o", "--output", type=Path, default=Path("poseseg_demo.jpg"), help="default: %(default)s")
    output = parser.parse_args(arguments).output

    from poseseg.media import save_image

    people = load("ghrcpn_s").predict(PHOTO)
    save_image(people.plot(), output)
    print(f"Found {len(people)} person and drew the pose in {output} (photo: NASA, public domain).")
    print("Next, your own: poseseg predict photo.jpg")
