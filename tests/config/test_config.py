import pytest

from hpes.config.definition import define, planned_trials, warnings
from hpes.config.files import bundled_names, load_config
from hpes.errors import UserError
from hpes.record import Choices, Range
from hpes.samplers import SAMPLERS
from hpes.workers.loading import Source, load_task

CLEAN = """\
task = "binding"
trials = 7

[space]
neurons_per_dimension = { low = 10, high = 20 }
supervision_ratio = { low = 0, high = 1 }
"""
RULES = 'rule = { choices = ["pes", "hpes"] }\n'


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        path = tmp_path / "study.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path, **options)

    return load


def definition_of(config):
    return define(config, load_task(Source(config.task, config.folder)))


@pytest.mark.parametrize("name", [name for name in bundled_names() if "table3" not in name])
def test_every_bundled_config_is_valid(name):
    config = load_config(name)
    assert planned_trials(config, SAMPLERS[config.sampler](definition_of(config))) >= 1


def test_the_task_decides_whether_a_parameter_is_whole(load):
    config = load(CLEAN.replace("low = 10, high = 20", "low = 10.0, high = 2e1"))
    assert definition_of(config).space == {
        "neurons_per_dimension": Range(10, 20, integer=True),
        "supervision_ratio": Range(0.0, 1.0),
    }


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", " \t\n").rstrip(),
        CLEAN.replace('"binding"', '" Binding"\nsampler = "TPE"'),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_study(load, text):
    assert definition_of(load(text)) == definition_of(load(CLEAN))


def test_a_pin_takes_a_parameter_out_of_the_space(load):
    definition = definition_of(load(CLEAN, pins={"supervision_ratio": 1, "dimensions": 2}))
    assert list(definition.space) == ["neurons_per_dimension"]
    assert (definition.fixed["supervision_ratio"], definition.fixed["dimensions"]) == (1, 2)


@pytest.mark.parametrize(("rule", "left"), [("hpes", ["ratio", "decay"]), ("pes", [])])
def test_pinning_a_parameter_settles_the_conditions_on_it(lab, load, rule, left):
    text = f'task = "model.py:objective"\n[space]\n{RULES}'
    text += 'ratio = { choices = [0, 1], when = { rule = "hpes" } }\n'
    text += "decay = { low = 0.0, high = 1.0, when = { ratio = [1] } }"
    assert list(definition_of(load(text, pins={"rule": rule})).space) == left


def test_choices_keep_their_types(load):
    config = load('task = "m.py:f"\nspace.c.choices = [1, "1", true, 1.5, [1]]')
    assert config.space["c"].dimension == Choices([1, "1", True, 1.5, [1]])


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ('"1.5m"', 90), ('"2 H"', 7200)])
def test_times_take_units(load, text, seconds):
    assert load(f"time_budget = {text}\n{CLEAN}").time_budget == seconds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trails = 5\n" + CLEAN, "unknown key trails = 5; did you mean trials"),
        (CLEAN + "learning_rat = { low = 0.1, high = 0.2 }", "[Dd]id you mean learning_rate"),
        (CLEAN + "x = { lo = 1, high = 2 }", "space.x: unknown key lo = 1; did you mean low"),
        (CLEAN + "x = { low = 2, high = 1 }", "space.x: low = 2 must be less than high = 1"),
        (CLEAN + "x = { low = 0, high = 1, log = true }", "space.x: .*above 0, but low = 0"),
        (CLEAN + "x = { low = 0, high = inf }", "space.x.high: inf"),
        (CLEAN + 'x = { low = "0", high = 1 }', 'space.x.low: "0" is not a number'),
        (CLEAN + "x = { low = 0, high = 1, step = 0.3 }", "step = 0.3 does not lead"),
        (CLEAN + "x = { choices = [1, 1] }", "repeats a value"),
        (CLEAN + "x = { choices = [] }", r"space.x.choices = \[\]"),
        (CLEAN + "x = [1, 2]", r"space.x: \[1, 2\] should be a table such as"),
        (CLEAN + "seeds = 3", r"seeds: 3.*above the first \[table\]"),
        (CLEAN.replace("high = 1 ", "high = 1.5 "), "supervision_ratio = 1.5"),
        (CLEAN + "[fixed]\nsupervision_ratio = 1", r"in both \[fixed\] and \[space\]"),
        (CLEAN + "[fixed]\nday = 2020-01-01", "fixed.day"),
        (CLEAN + "[point]\nlerning_rate = 1", "[Dd]id you mean learning_rate"),
        (CLEAN.replace("7", "0"), "trials = 0"),
        (CLEAN.replace("7", "true"), "trials = true"),
        (CLEAN.replace("binding", "bindng"), "did you mean binding"),
        (CLEAN.replace('task = "binding"', ""), "task is missing"),
        ('sampler = "grid"\n' + CLEAN, "space.supervision_ratio: a grid needs"),
        ("start = [{ supervision_ratio = 2 }]\n" + CLEAN, "outside space.supervision_ratio"),
        ('time_budget = "soon"\n' + CLEAN, 'time_budget: "soon" is not a time'),
        (CLEAN.replace("= 7", "=\xa07"), r"line 2.*trials =\\xa07"),
        ('objectives = { error = "low" }\n' + CLEAN, 'objectives.error = "low"'),
        ('objectives = ["error"]\n' + CLEAN, "objectives = .*should be a table"),
        ("constraints = { spikes = 60 }\n" + CLEAN, "constraints.spikes: 60 should be a table"),
        ("constraints.spikes = { min = 2, max = 1 }\n" + CLEAN, "constraints.spikes: min = 2"),
        ('target = 1\nobjectives = { a = "min", b = "max" }\n' + CLEAN, "needs a single objective"),
        (CLEAN + "x.choices = [{ rate = { low = 0, high = 1 } }]", "space.x: .*when = "),
        (CLEAN + RULES + "x = { choices = [1], when.rul = 1 }", "when.rul: .*did you mean rule"),
        (CLEAN + RULES + 'x = { choices = [1], when.rule = "PES" }', 'never "PES"; did you mean'),
        (CLEAN + "x = { choices = [1], when.supervision_ratio = 0.5 }", "when.supervision_ratio"),
        (CLEAN + "x = { choices = [1], when.x = 1 }", "space.x.when is circular: x needs x"),
        (
            CLEAN + "x = { choices = [1], when.y = 1 }\ny = { choices = [1], when.x = 1 }",
            "when is circular",
        ),
        ("task = binding", "not valid TOML.*line 1"),
        ("x = " + "[" * 100_000, "not valid TOML"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_a_mistake_is_named_with_its_key_and_value(load, text, message):
    with pytest.raises(UserError, match=message):
        definition_of(load(text))


def test_what_is_seldom_meant_is_pointed_out(lab, load):
    config = load('task = "model.py:objective"\nspace.x = {low = 0, high = 1}\nfixed.trials = 9')
    whole, misplaced = warnings(config, definition_of(config))
    assert "write 0.0 and 1.0" in whole and "above the first [table]" in misplaced
    assert not list(warnings(load(CLEAN), definition_of(load(CLEAN))))


def test_a_missing_config_suggests_the_nearest():
    with pytest.raises(UserError, match="did you mean transmission"):
        load_config("transmision")
