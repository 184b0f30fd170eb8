"""A config past a limit is refused at once, with the limit."""

import pytest
import torch
from support import demo_split

import listlab
from listlab.cli import main
from listlab.errors import UserError
from listlab.models.base import Model
from listlab.models.registry import MODELS
from listlab.pipeline.plan import Plan

SIZE_SETTINGS = {"width", "hidden", "blocks", "layers", "max_length", "window", "graph_negatives"}


def make_sweep(count):
    return {"model": "bpr", "setting": "width", "values": list(range(1, count + 1))}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"seeds": list(range(50_000))}, "'seeds' has 50,000 entries, above the limit of 1,000"),
        ({"sweeps": {"a": make_sweep(5000)}}, "has 5,000 entries, above the limit of 1,000"),
        ({"sweeps": dict.fromkeys("abc", make_sweep(500))}, "has 1,500 points"),
        ({"seeds": list(range(500)), "sweeps": {"a": make_sweep(30)}}, "the limit of 10,000"),
        ({"data": {"demo": {"synthetic": {"lists": 10**12}}}}, "lists.*less than or equal to"),
        ({"compute": {"threads": 10**9}}, "threads.*less than or equal to 1024"),
    ],
)
def test_a_study_past_a_limit_is_refused(config, message):
    with pytest.raises(UserError, match=message):
        Plan(config)


@pytest.mark.parametrize("name", MODELS)
def test_every_size_setting_has_a_limit(name):
    for key in SIZE_SETTINGS & MODELS[name].model_fields.keys():
        is_tuple = isinstance(MODELS[name].model_fields[key].default, tuple)
        with pytest.raises(UserError, match=f"{key}.*less than or equal to"):
            listlab.fit(name, demo_split(), **{key: [10**9] if is_tuple else 10**9})


def test_a_failed_allocation_names_the_model_and_the_fix():
    class Huge(Model):
        def fit(self, session):
            torch.empty(2**60, dtype=torch.uint8)

    with pytest.raises(UserError, match="'huge' needs more memory"):
        listlab.fit(Huge, demo_split())


@pytest.mark.parametrize("template", ["[{}]", "{{<<: [{}]}}"])
def test_nested_aliases_are_refused_before_snakemake_expands_them(tmp_path, monkeypatch, template):
    monkeypatch.setattr("os.execv", lambda *arguments: None)
    levels = (
        f"a{level}: &a{level} {template.format(', '.join([f'*a{level - 1}'] * 10))}\n"
        for level in range(1, 11)
    )
    (tmp_path / "study.yaml").write_text("a0: &a0 {x: 1}\n" + "".join(levels))
    with pytest.raises(SystemExit, match=r"aliases in .*study\.yaml.*limit of 100,000"):
        main(["run", "-n", "--configfile", str(tmp_path / "study.yaml")])
    (tmp_path / "study.yaml").write_text("params: {bpr: &same {width: 8}, gmf: *same}")
    assert main(["run", "-n", "--configfile", str(tmp_path / "study.yaml")]) is None


def test_members_that_share_members_are_listed_once():
    variants = {"a0": {"model": "item-knn"}, "b0": {"model": "ease"}}
    for level in range(1, 41):
        blend = {"model": "blend", "members": [f"a{level - 1}", f"b{level - 1}"]}
        variants |= {f"a{level}": blend, f"b{level}": blend}
    (entry,) = Plan({"models": ["a40"], "variants": variants}).parts[0].compared
    assert len(entry.family) == 81
