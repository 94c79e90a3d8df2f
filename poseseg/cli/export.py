"""`poseseg export`"""

from pathlib import Path

from poseseg import load
from poseseg.cli import verb_parser

_SUFFIXES = {"onnx": ".onnx", "openvino": ".xml", "torch": ".pt2"}


def main(arguments: list[str]) -> None:
    parser = verb_parser("export")
    parser.add_argument("model", help="zoo name, Hub id, folder or checkpoint")
    parser.add_argument("-f", "--format", choices=_SUFFIXES, help="default: by the output's suffix, or onnx")
    parser.add_argument("-o", "--output", type=Path, help="default: the model's name, here")
    parser.add_argument("--int8_data", "--int8-data", help="labelled photos; int8 is used if they show that it pays")
    options = parser.parse_args(arguments)

    suffix, source = _SUFFIXES[options.format or "onnx"], Path(options.model).resolve()
    output = options.output or Path((source.stem if source.is_file() else source.name) + suffix)
    if options.format and output.suffix.lower() != suffix:
        parser.error(f"a file in the format {options.format} ends in {suffix}, which {output} does not")
    files = load(options.model).export(output, options.int8_data)
    print(f"Checked against PyTorch, and wrote {', '.join(map(str, files))}.")
