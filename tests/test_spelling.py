"""What Snakemake's own reading of a config would lose."""

import pytest
import yaml
from snakemake.cli import parse_config

from listlab.config.base import parse
from listlab.config.spelling import as_typed
from listlab.config.study import Study
from listlab.errors import UserError


def study(tmp_path, text, *arguments):
    (file := tmp_path / "study.yaml").write_text(text)
    config = (yaml.safe_load(text) or {}) | parse_config(arguments)
    return parse(Study, as_typed(config, [file], arguments), "")


@pytest.mark.parametrize("name", ["2024_01", "007", "1.10", "2024-01-31", "1e3", "12"])
def test_a_name_that_looks_like_a_number_stays_as_typed(tmp_path, name):
    text = f"study: {name}\ndatasets: [{name}]\ndata: {{{name}: {{path: a}}}}\nseeds: [1_000]"
    found = study(tmp_path, text)
    assert (found.study, found.datasets, list(found.data)) == (name, [name], [name])
    assert found.seeds == [1000]
    assert study(tmp_path, "study: 1_2", f"study={name}").study == name


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("seeds: [0]\nstudy: a\nseeds: [1]", [], "'seeds' stands twice in .*line 3"),
        ("params:\n  bpr: {width: 8}\n  bpr: {patience: 2}", [], "'bpr' stands twice"),
        ("", ["params={bpr: {width: 8, width: 9}}"], "'width' stands twice in --config params"),
        ("", ["seeds=[0]", "seeds=[1]"], "'seeds' stands twice after --config"),
    ],
)
def test_a_repeated_key_is_an_error(tmp_path, text, arguments, message):
    with pytest.raises(UserError, match=message):
        study(tmp_path, text, *arguments)


def test_a_merged_key_may_be_overridden(tmp_path):
    text = "params:\n  bpr: &shared {width: 8}\n  gmf: {<<: *shared, width: 9}"
    assert study(tmp_path, text).params == {"bpr": {"width": 8}, "gmf": {"width": 9}}
