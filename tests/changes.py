"""Ways to change a data set's files, and the variants that several formats share."""

import json
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from tests.clean_sets import put


class Refused(NamedTuple):
    change: Callable
    message: str


def each(pattern, change):
    def apply(folder):
        files = sorted(folder.rglob(pattern))
        assert files, pattern
        for file in files:
            change(file)

    return apply


def both(*changes):
    return lambda folder: [change(folder) for change in changes]


def text(pattern, change=str, encoding="utf-8"):
    return each(pattern, lambda file: file.write_bytes(change(file.read_bytes().decode()).encode(encoding)))


def sub(pattern, old, new):
    return text(pattern, lambda content: re.sub(old, new, content))


def parsed(change, pattern="*.json", **options):
    """`change` edits JSON content in place."""

    def edit(source):
        change(content := json.loads(source))
        return json.dumps(content, **options)

    return text(pattern, edit)


def entries(key, change):
    return parsed(lambda content: [entry.update(change(entry)) for entry in content[key]])


def renamed(pattern, change):
    return each(pattern, lambda file: file.rename(file.with_name(change(file.name))))


def added(name, content):
    return lambda folder: put(folder / name, content)


def decomposed(name):
    return unicodedata.normalize("NFD", name)


def upper_suffix(name):
    return re.sub(r"\.\w+$", lambda match: match[0].upper(), name)


def litter(folder):
    for file in [file for file in folder.rglob("*") if file.is_file()]:
        for place in (file.parent, folder / "__MACOSX" / file.parent.relative_to(folder)):
            put(place / f"._{file.name}", "\0\5\x16\7Mac OS X")
        put(file.with_name(".DS_Store"), "\0")


def of_folders(labels, images=True):
    results = [{"image_id": 1, "category_id": 1, "keypoints": [1, 2, 1], "center": [1, 2], "scale": [1, 1]}]
    variants = {
        "macOS litter": litter,
        "Windows litter": each(
            "*.*", lambda file: [put(file.with_name(n), "\0") for n in ("Thumbs.db", "desktop.ini")]
        ),
        "upper-case label suffix": renamed(labels, upper_suffix),
        "an editor's backups": each(labels, lambda file: put(file.with_name(f"{file.name}.bak"), "old")),
    }
    if not images:
        return variants
    return variants | {
        "upper-case image suffix": renamed("*.jpg", upper_suffix),
        "image names in another case": renamed("b_2.jpg", lambda name: "B_2.jpg"),
        "NFD image names": renamed("*.jpg", decomposed),
        "results beside the labels": both(
            added("out/result.json", results), added("out/a.pred.json", {"instances": []})
        ),
    }


def of_text(pattern, utf16=None, kind=""):
    """`utf16` is the message where that encoding is refused."""

    def wide(change):
        return Refused(change, utf16) if utf16 else change

    variants = {
        "UTF-8 BOM": text(pattern, encoding="utf-8-sig"),
        "UTF-16": wide(text(pattern, encoding="utf-16")),
        "UTF-16 BE": wide(text(pattern, "\ufeff".__add__, "utf-16-be")),
        "CRLF": sub(pattern, "\n", "\r\n"),
        "CR": sub(pattern, "\n", "\r"),
        "trailing blanks": sub(pattern, "\n", " \t\n"),
        "blank lines at the end": text(pattern, lambda content: content + "\n \n"),
        "no last newline": text(pattern, str.rstrip),
    }
    return {f"{kind}{name}": change for name, change in variants.items()}


def of_names(pattern, kind=""):
    return {
        f"{kind}Windows-1252": Refused(text(pattern, encoding="cp1252"), "UTF-8"),
        f"{kind}NFD text": text(pattern, decomposed),
    }


def of_json(field, pattern="*.json"):
    """`field` is a key that the format needs."""
    key = f'"{field}":'
    return (
        of_text(pattern)
        | of_names(pattern)
        | {
            "UTF-16 without BOM": text(pattern, encoding="utf-16-le"),
            "tabs": sub(pattern, r"(?m)^ +", "\t"),
            "one escaped line, sorted": parsed(lambda content: None, pattern, sort_keys=True),
            "numbers as strings": sub(pattern, r"(?m)(?<= )([\d.]+)(,?)$", r'"\1"\2'),
            "whole numbers as floats": sub(pattern, r"(?m)(?<= )(\d+)(,?)$", r"\1.0\2"),
            "decimal commas in strings": Refused(
                sub(pattern, r"(\d+)\.5", r'"\1,5"'), r"must be .* numbers.*like 12\.5"
            ),
            "bare decimal commas": Refused(sub(pattern, r"(\d+)\.5", r"\1,5"), "must be .* numbers"),
            "NaN": Refused(sub(pattern, r"\d+\.5", "NaN"), "must be finite"),
            "a key twice": Refused(sub(pattern, key, f"{key} 1, {key}"), f"'{field}' is there twice.*Keep one"),
            "a field missing": Refused(sub(pattern, key, '"other":'), f"lacks the field '{field}'. Add it"),
            "a trailing comma": Refused(sub(pattern, r"\n([]}])\n", r",\1"), "not valid JSON.*line.*Correct"),
            "a comment": Refused(text(pattern, "// mine\n".__add__), "not valid JSON.*line 1"),
            "cut short": Refused(text(pattern, lambda content: content[:-9]), "not valid JSON"),
        }
    )
