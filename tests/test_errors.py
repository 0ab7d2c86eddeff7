"""A URI in the wrong place never shows its password, and never becomes a name or a folder."""

import traceback

import pytest

import hpes
from hpes.errors import suggest

URI = "mongodb://lab:s3cret@127.0.0.1:1/hpes?tlsCertificateKeyFilePassword=s3cret"


@pytest.mark.parametrize(
    "command",
    [
        "search bowl --study --store URI",
        "search bowl --study --store=URI",
        "search bowl --out --store URI",
        "search bowl --study URI",
        "search bowl --set x=URI",
        "search bowl --stor URI",
        "search URI",
        "worker --objective --store URI",
        "copy bowl --as --to URI",
        "copy bowl --to --store URI",
        "trials bowl --show --store URI",
        "run bowl --store=URI",
        "init --store URI",
        "--store URI status",
        "URI",
    ],
)
def test_on_the_command_line(lab, command):
    result = lab.hpes(*(word.replace("URI", URI) for word in command.split()), code=2)
    assert "s3cret" not in result.out + result.err
    assert {path.name for path in lab.folder.iterdir()} == {"model.py", "bowl.toml"}


@pytest.mark.parametrize(
    "call",
    [
        lambda: hpes.load(URI, "bowl"),
        lambda: hpes.load_study(URI, "bowl"),
        lambda: hpes.search(URI),
        lambda: hpes.search("bowl", study=URI),
        lambda: hpes.search("bowl", URI),
        lambda: hpes.search("bowl", stor=URI),
        lambda: hpes.search("bowl", trials=URI),
        lambda: hpes.search({"task": URI}),
        lambda: hpes.objective(URI),
    ],
)
def test_in_python(lab, call):
    with pytest.raises(hpes.UserError) as error:
        call()
    assert "s3cret" not in "".join(traceback.format_exception(error.value))


@pytest.mark.parametrize("line", [f'store = "{URI}"', f"store = {URI}", f'task = "{URI}"'])
def test_in_a_config(lab, line):
    (lab.folder / "bowl.toml").write_text(line + '\ntask = "binding"' * ("task" not in line))
    assert "s3cret" not in lab.search(code=2).err


def test_a_suggestion_is_the_nearest_word_or_else_all():
    assert suggest("Trails", ["seed", "trials"]) == "did you mean trials?"
    assert suggest("zzz", ["seed", "trials"]) == "choose from seed, trials"
