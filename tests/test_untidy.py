"""Files as they are really saved give what clean ones give, or an error that names the file, the field and the fix."""

import re
from pathlib import Path

import pytest

from poseseg.cli.lightning_cli import ZooCLI
from poseseg.errors import DataError
from tests.changes import Refused, added, both, of_names, of_text, sub, text
from tests.clean_sets import HELMET, SETS, meaning, put
from tests.figures import write_actions
from tests.variants import VARIANTS

pytestmark = pytest.mark.filterwarnings("ignore::poseseg.errors.PosesegWarning", "ignore:__array__")


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def check(variant, folder, read):
    clean, before = read(), snapshot(folder)
    (variant.change if isinstance(variant, Refused) else variant)(folder)
    assert snapshot(folder) != before
    if isinstance(variant, Refused):
        with pytest.raises(DataError, match=f"(?s){re.escape(str(folder))}.*{variant.message}"):
            read()
    else:
        assert read() == clean


@pytest.mark.parametrize(("form", "name"), [(form, name) for form, variants in VARIANTS.items() for name in variants])
def test_labels(form, name, tmp_path_factory):
    SETS[form](folder := tmp_path_factory.mktemp("set"))
    check(VARIANTS[form][name], folder, lambda: meaning(form, folder))


@pytest.mark.parametrize("form", ["coco", "labelme", "voc"])
def test_the_clean_sets_mean_what_they_say(form, tmp_path):
    SETS[form](tmp_path)
    classes, _, count, images = meaning(form, tmp_path)
    assert (classes, count, images["café 1"]["boxes"][0]) == ([HELMET, "person"], 2, [20, 10, 80.5, 90])


RECIPE = """model:
  class_path: STGCN
  init_args:
    preset: small
    learning_rate: 0.001
    edge_importance: false
data:
  class_path: ActionDataModule
  init_args:
    path: clips.npz
    rename: {ordinary: 'no', falling: tombé}
trainer:
  max_epochs: 10
  accelerator: cpu"""


def recipe(old, new):
    return sub("*.yaml", old, new)


RECIPES = (
    of_text("*.yaml")
    | of_names("*.yaml")
    | {
        "1e-3": recipe("0.001", "1e-3"),
        "1E-3 in quotes": recipe("0.001", "'1E-3'"),
        "a whole number in quotes": recipe(": 10", ': "10"'),
        "no for false": recipe("false", "no"),
        "Off for false": recipe("false", "Off"),
        "false in quotes": recipe("false", "'false'"),
        "no as a class name": recipe("'no'", "no"),
        "tabs after colons": recipe(": ", ":\t"),
        "comments and a document start": text("*.yaml", lambda content: "---\n" + content.replace("\n", " # é\n")),
        "an anchor and a merge": recipe("  max_epochs: 10", "  <<: &brief {max_epochs: 10}"),
        "a second recipe beside it": both(
            recipe("(?s)trainer:.*", "trainer: brief.yml"),
            added("brief.yml", "\ufeffmax_epochs: 10\r\naccelerator: cpu"),
        ),
        "a leading zero": Refused(recipe(": 10", ": 010"), "line 13: YAML reads 010 as 8. Write"),
        "a decimal comma": Refused(recipe("0.001", "0,001"), "learning_rate.*like 0.001"),
        "a misspelt key": Refused(recipe("max_epochs", "max_epoch"), "max_epoch.*--help"),
        "a key twice": Refused(recipe(r"\Z", "trainer: {}"), "line 15: the key 'trainer' is there twice. Keep one"),
        "tabs as indent": Refused(recipe("  ", "\t"), "line 2.*indent with spaces"),
        "backslashes in double quotes": Refused(recipe("clips.npz", r'"C:\\Users"'), "line 10.*single quotes"),
        "no space after a colon": Refused(recipe(": 10", ":10"), "not valid YAML.*line 14"),
        "empty": Refused(text("*.yaml", lambda content: ""), "a recipe has keys"),
    }
)


@pytest.mark.parametrize("name", RECIPES)
def test_recipes(name, tmp_path):
    write_actions(tmp_path / "clips.npz", count=2)
    file = put(tmp_path / "recipes/recipe.yaml", RECIPE)

    def read():
        cli = ZooCLI("fit", ["-c", str(file)], {})
        return dict(cli.model.hparams), cli.trainer.max_epochs

    check(RECIPES[name], file.parent, read)


def test_the_docs_give_the_counts_of_these_variants():
    page = (Path(__file__).parents[1] / "docs/data.md").read_text(encoding="utf-8")
    counts = [
        (len(variants), len(variants) - (refused := sum(isinstance(v, Refused) for v in variants.values())), refused)
        for variants in (*VARIANTS.values(), RECIPES)
    ]
    assert [
        tuple(map(int, row)) for row in re.findall(r"(?m)^\| [^|*]+ \| (\d+) \| (\d+) \| (\d+) \|$", page)
    ] == counts
