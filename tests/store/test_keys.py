"""What changes a result's key, and what does not."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from listlab.pipeline.graph import Graph
from listlab.pipeline.plan import Plan
from listlab.store import code, digests

MODELS = {"models": ["bpr", "sasrec", "hypertenet", "rp3beta"], "seeds": [0]}
OWN = """
import helper
from listlab.config.settings import Card, Settings
from listlab.models.base import Model

class OwnSettings(Settings):
    card = Card("Own")
    scores: str = "scores.txt"

    def files(self):
        return (self.scores,)

class Own(Model):
    pass
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("a.csv").write_text("user,list,item\nu,l,1\n")
    return tmp_path


def keys(config):
    return {(job.stage.name, job.name): job.key for job in Graph(Plan(config)).jobs.values()}


def changed(before, after):
    """The jobs with a new key, leaving out evaluation, which follows each training."""
    return {
        name.split("/")[1] if stage == "train" else stage
        for (stage, name), key in after.items()
        if key not in before.values() and stage not in ("evaluate", "metrics")
    }


def own_data(path="a.csv", name="mine", **more):
    return {"datasets": [name], "data": {name: {"path": path, **more}}, **MODELS}


def test_content_counts_and_names_and_dates_do_not():
    before = keys(own_data())
    os.utime("a.csv", (1, 1))
    assert keys(own_data()) == before
    Path("a.csv").rename("b.csv")
    assert changed(before, keys(own_data("b.csv", "other"))) == {"manifest", "report"}
    Path("a.csv").write_text("user,list,item\nu,l,2\n")
    os.utime("a.csv", (1, 1))
    assert changed(before, keys(own_data())) >= {"ingest", "split", "knn", "bpr", "report"}


def test_code_is_parsed_once_for_all_starts(monkeypatch):
    before = keys(own_data())
    monkeypatch.setattr(code.ast, "parse", None)
    assert keys(own_data()) == before


def test_a_large_files_digest_is_remembered_until_the_file_changes(monkeypatch):
    path = Path("large")
    path.write_bytes(bytes(3_000_000))
    before = digests.file_digest(path)
    assert not digests.REMEMBERED.exists(), "a file this young can change within one clock tick"
    monkeypatch.setattr(digests, "_CLOCK_SECONDS", -1)
    digests.file_digest(path)
    with monkeypatch.context() as patch:
        patch.delattr("hashlib.file_digest")
        assert digests.file_digest(path) == before
    status = path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_bytes(b"x" + bytes(2_999_999))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert digests.file_digest(path) != before


def test_other_triples_are_another_result():
    found = []
    for name in ("x", "y"):
        Path(name).write_text(f"head,relation,tail\n1,is,{name}\n")
        found.append(keys(own_data(format="user-item", triples=name) | {"models": ["simple-hgn"]}))
    assert changed(*found) == {"triples", "simple-hgn", "manifest", "report"}


@pytest.fixture
def package(folder, monkeypatch):
    """A copy of the source, which the digests read in place of the real one."""
    copy = shutil.copytree(code.PACKAGE, folder / "src/listlab")
    moved = tuple(copy / path.relative_to(code.PACKAGE) for path in code._IGNORED)
    monkeypatch.setattr(code, "_IGNORED", moved)
    monkeypatch.setattr(code, "PACKAGE", copy)
    return copy


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("nn/layers.py", "\ndef dot(", "\ndef unused():\n    return 1\n\ndef dot(", set()),
        ("nn/layers.py", "\ndef dot(", "\n# A comment.\ndef dot(", set()),
        ("nn/layers.py", "-> Tensor:", '-> "Tensor":', set()),
        ("__init__.py", '__version__ = "', '__version__ = "1', set()),
        ("models/sequence/car.py", "return ", "return 1, ", set()),
        ("models/graph/hypertenet/ssn.py", "return ", "return 1, ", {"hypertenet", "report"}),
        ("models/sequence/next_item.py", "return ", "return 1, ", {"sasrec", "report"}),
        (
            "ops/compiled.py",
            "uint64(30)",
            "uint64(29)",
            {"bpr", "skipgram", "knn", "hypertenet", "report"},
        ),
        ("features/walks.py", "length - 1", "length", {"skipgram", "knn", "hypertenet", "report"}),
        ("evaluation/metrics.py", "HEAD_SHARE = 0.8", "HEAD_SHARE = 0.7", {"report"}),
        ("evaluation/metrics.py", '\n@metric("MRR', '\ndef new(): 1\n@metric("MRR', {"report"}),
        ("report/page.html.j2", "<h1>", "<h1>A ", {"report"}),
        ("report/table.html.j2", "<h3>", "<h3>A ", {"report"}),
    ],
)
def test_an_edit_changes_the_keys_of_the_jobs_that_reach_it(package, file, old, new, expected):
    before, text = keys(MODELS), (package / file).read_text()
    assert old in text
    (package / file).write_text(text.replace(old, new))
    assert changed(before, keys(MODELS)) == expected


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("lib/helper.py", "from deep import X\nY = 2", {"own", "report"}),
        ("deep.py", "X = 2", {"own", "report"}),
        ("scores.txt", "2", {"own", "report"}),
        ("deep.py", "X = 1  # A comment.", set()),
        ("lib/unrelated.py", "X = 2", set()),
    ],
)
def test_a_users_modules_and_declared_files_count(monkeypatch, file, text, expected):
    Path("lib").mkdir()
    files = {"lib/own.py": OWN, "lib/helper.py": "from deep import X", "deep.py": "X = 1"}
    for name, content in (files | {"scores.txt": "1"}).items():
        Path(name).write_text(content)
    config = {"models": ["bpr", "own"], "seeds": [0], "model_files": {"own": "lib/own.py"}}
    before = keys(config)
    Path(file).write_text(text)
    assert changed(before, keys(config)) == expected
    del sys.modules["helper"], sys.modules["deep"]


def test_the_digest_of_code_is_the_same_on_every_python():
    """The value was computed on Python 3.11, 3.12 and 3.13."""
    Path("sample.py").write_text(
        "class A:\n    x: int = 1\n    async def f(self, *, y=None):\n"
        "        return f'{y!r:>{self.x}} é {y:.3f}', lambda: [z for z in b'a' if z], ...\n"
    )
    assert code.own_digest(Path("sample.py")) == "e55d03bb04235f08de15"


@pytest.mark.slow
def test_numba_does_not_keep_a_kernel_whose_helper_was_edited(package, folder):
    def total():
        program = (
            "import listlab; split = listlab.Dataset.builtin('demo').split();"
            "print(float(listlab.fit('bpr', split, max_epochs=1).model.items.detach().abs().sum()))"
        )
        env = {**os.environ, "PYTHONPATH": "src", "NUMBA_CACHE_DIR": "cache"}
        return subprocess.check_output([sys.executable, "-c", program], env=env)

    before, file = total(), package / "ops/compiled.py"
    assert list((folder / "cache").rglob("*.nbc"))
    file.write_text(file.read_text().replace("uint64(30)", "uint64(29)"))
    assert total() != before


def test_only_the_metric_that_selects_retrains_and_no_other_needs_a_model(package):
    def stages_changed_by(old, new):
        before, file = keys(MODELS), package / "evaluation/metrics.py"
        file.write_text(file.read_text().replace(old, new))
        return {stage for (stage, name), key in keys(MODELS).items() if key != before[stage, name]}

    assert stages_changed_by("found.best <= 500", "found.best <= 400") == {"metrics", "report"}
    assert "train" in stages_changed_by("np.log2(found.ranks + 1)", "np.log(found.ranks + 1)")
