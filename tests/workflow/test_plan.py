"""How a config becomes entries, and the one sentence that a wrong config gets."""

import pytest
from running import ROOT

from listlab.errors import UserError
from listlab.pipeline.graph import Graph
from listlab.pipeline.plan import Plan
from listlab.pipeline.schema import config_schema


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pairs.csv").write_text("user,item\n")
    (tmp_path / "broken.py").write_text("import os\nos.nothing\n")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"modles": ["bpr"]}, "The config has no key 'modles'; did you mean 'models'?"),
        ({"models": ["hypertnet"]}, "did you mean 'hypertenet'?"),
        ({"models": ["SASRec"]}, "did you mean 'sasrec'?"),
        ({"datasets": ["atom"]}, "did you mean 'aotm'?"),
        (
            {"params": {"sasrec": {"dropuot": 0.1}}},
            "'params.sasrec' has no key 'dropuot'; did you mean 'dropout'?",
        ),
        (
            {"params": {"caser": {"width": 0}}},
            "'params.caser.width' is 0; it should be greater than or equal to 1",
        ),
        ({"params": {"sasrek": {}}}, "did you mean 'sasrec'?"),
        ({"params": {"sasrec": {"heads": 7}}}, "no multiple of heads"),
        ({"data": {"atom": {"subset": {"owners": 5}}}}, "did you mean 'aotm'?"),
        (
            {"datasets": ["mine"], "data": {"mine": {"path": "nowhere.csv"}}},
            "'nowhere.csv' of dataset 'mine' does not exist",
        ),
        ({"datasets": ["mine"], "data": {"mine": {"format": "table"}}}, "has no path"),
        (
            {"datasets": ["mine"], "data": {"mine": {"format": "kgat", "path": "."}}},
            "one train.txt and one test.txt",
        ),
        *(
            ({"data": {"demo": {"split": {"method": method}}}}, "does not fit list data")
            for method in ("random", "published", "published-ordered")
        ),
        ({"data": {"demo": {"format": "kgt"}}}, "did you mean 'kgat'?"),
        ({"model_files": {"mine": "broken.py"}, "models": ["mine"]}, "broken.py, line 2"),
        ({"study": "../up"}, "cannot name a folder"),
        ({"datasets": ["a; rm -rf"]}, "cannot name a folder"),
        ({"seeds": [1, 1]}, "lists '1' twice"),
        ({"seeds": []}, "at least 1 item"),
        ({"focal": "car"}, "missing from 'models'"),
        ({"models": ["simple-hgn"]}, "needs top-n data"),
        (
            {
                "models": ["simple-hgn"],
                "datasets": ["p"],
                "data": {"p": {"format": "user-item", "path": "pairs.csv"}},
            },
            "set data.p.triples",
        ),
        ({"variants": {"a": {"model": "b"}, "b": {"model": "a"}}}, "based on itself"),
        ({"variants": {"bpr": {"model": "gmf"}}}, "belongs to another model"),
        (
            {"models": ["blend"], "params": {"blend": {"members": ["blend"]}}},
            "among its own members",
        ),
        (
            {"sweeps": {"s": {"model": "bpr", "setting": "wdth", "values": [1]}}},
            "did you mean 'width'?",
        ),
        (
            {
                "sweeps": {
                    "s": {"model": "bpr", "setting": "width", "values": [1], "metric": "hr@7"}
                }
            },
            "not reported",
        ),
        ({"model_files": {"mine": "nowhere.py"}, "models": ["mine"]}, "not an existing .py file"),
    ],
)
def test_a_wrong_config_gets_one_sentence_with_the_fix(config, message):
    with pytest.raises(UserError) as error:
        Plan(config)
    assert message in str(error.value) and "\n" not in str(error.value)


def entries(config):
    return Plan(config).parts[0].entries.made


def test_text_from_the_command_line_is_coerced():
    settings = entries(
        {
            "models": ["hypertenet"],
            "params": {
                "hypertenet": {
                    "learning_rate": "1e-3",
                    "mgnn": "false",
                    "graph_learning_rate": "null",
                }
            },
        }
    )["hypertenet"].settings
    assert (settings.learning_rate, settings.mgnn, settings.graph_learning_rate) == (
        0.001,
        False,
        None,
    )


def test_a_variant_inherits_and_a_datasets_own_settings_win():
    config = {
        "models": ["wide"],
        "variants": {"wide": {"model": "bpr", "width": 128}},
        "params": {"bpr": {"width": 8, "penalty": 0.5, "patience": 9}},
        "data": {"demo": {"params": {"bpr": {"patience": 2}}}},
    }
    settings = entries(config)["wide"].settings
    assert (settings.width, settings.penalty, settings.patience) == (128, 0.5, 2)


def test_a_sweep_reuses_the_unchanged_model_and_follows_its_search():
    config = {
        "models": ["bpr"],
        "params": {"bpr": {"patience": 4}},
        "sweeps": {"s": {"model": "bpr", "setting": "patience", "values": [4, 7]}},
        "tuning": {"trials": 3},
    }
    assert {name: (entry.follows or entry).name for name, entry in entries(config).items()} == {
        "bpr": "bpr",
        "bpr.patience-7": "bpr",
    }


def test_a_model_is_left_out_only_where_it_cannot_run():
    plan = Plan({"datasets": ["demo", "demo-topn"], "models": ["bpr", "simple-hgn"]})
    assert [[entry.name for entry in part.compared] for part in plan.parts] == [
        ["bpr"],
        ["bpr", "simple-hgn"],
    ]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, "full/ndcg@20"),
        ({"datasets": ["aotm"]}, "sampled/ndcg@5"),
        ({"datasets": ["aotm"], "select_by": "Full/HR@10"}, "full/hr@10"),
        ({"datasets": ["aotm"], "data": {"aotm": {"split": {"method": "tail"}}}}, "full/ndcg@20"),
        ({"select_by": "full/hr@1", "data": {"demo": {"select_by": "full/hr@2"}}}, "full/hr@2"),
    ],
)
def test_the_criterion_is_the_datasets_the_studys_or_its_papers(config, expected):
    assert Plan(config).parts[0].entries.select_by == expected


def test_an_entry_has_a_run_per_seed_only_if_the_seed_can_change_it():
    plan = Plan(
        {
            "models": ["spectral", "closed", "once", "seeded"],
            "variants": {
                "closed": {"model": "blend", "members": ["spectral"]},
                "once": {"model": "imported", "path": "scores.csv"},
                "seeded": {"model": "imported", "path": "scores-{seed}.csv"},
            },
            "seeds": [3, 4],
        }
    )
    assert [plan.seeds(entry) for entry in plan.parts[0].compared] == [[0], [3, 4]] * 2


def test_a_member_waits_on_the_datas_shape_unless_the_study_needs_it_anyway():
    def conditions(**config):
        jobs = Graph(Plan({"seeds": [0], **config})).jobs.values()
        trained = [job for job in jobs if job.stage.name == "train"]
        return {job.entry.name: job.arguments["only_if"] for job in trained}

    alone = conditions(models=["blend"])
    assert alone["sasrec"] == [{"ownerless": True, "orderless": False, "thin": False}]
    assert alone["bpr"] == [{"ownerless": False, "orderless": True, "thin": False}]
    assert conditions(models=["sasrec", "blend"])["sasrec"] == []
    pinned = conditions(models=["blend"], params={"blend": {"members": ["sasrec"]}})
    assert pinned == {"sasrec": [], "blend": []}


def test_the_schema_file_is_current():
    assert (ROOT / "workflow/schemas/config.schema.json").read_text() == config_schema(), (
        "run: listlab schema"
    )
