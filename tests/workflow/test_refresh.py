"""The served folder through a refresh, and the examples of docs/recommending.md."""

import os
import re
import shlex
import signal
import time

import numpy as np
import pandas as pd
import pytest
from running import ROOT, listlab_command, run, start, started

from listlab.recommend import Recommender

pytestmark = pytest.mark.slow
CONFIG = {
    "datasets": ["mine"],
    "data": {"mine": {"path": "lists.csv"}},
    "models": ["item-knn"],
    "seeds": [0],
    "recommend": {"model": "item-knn", "k": 2, "exclude": [3], "exclude_file": "barred.txt"},
}
REFRESH = CONFIG | {"refresh": True}
FINAL, REPORT = "results/final/mine/item-knn/seed0", "results/reports/mine"


def follow(folder, item, count):
    """Makes `item` what goes best with "seed"."""
    with (folder / "lists.csv").open("a") as file:
        file.writelines(f"{item}{n},{one}\n" for n in range(count) for one in ("seed", item))


def answer(recommender):
    return recommender.for_items(["seed"], 1)["item"][0]


def answers_while(process, folder, until=lambda: False):
    seen = []
    while process.poll() is None and not until():
        seen.append(answer(Recommender.load(folder / FINAL)))
        time.sleep(0.02)
    return seen


def test_every_answer_during_a_refresh_is_the_old_models_or_the_new_ones(tmp_path):
    items = np.random.default_rng(0).integers(30, size=400)
    pd.DataFrame({"list": np.arange(400) // 8, "item": items}).to_csv(
        tmp_path / "lists.csv", index=False
    )
    (tmp_path / "barred.txt").write_text("4\n")
    follow(tmp_path, "old", 3)
    assert "no served model" in run(tmp_path, REFRESH, succeeds=False)
    run(tmp_path, CONFIG)
    loaded, page = (
        Recommender.load(tmp_path / FINAL),
        (tmp_path / REPORT / "index.html").read_text(),
    )

    follow(tmp_path, "new", 9)
    process = start(tmp_path, REFRESH)
    begun = (tmp_path / "results/logs/refresh/mine/item-knn/seed0.log").exists
    seen = answers_while(process, tmp_path, begun)
    os.killpg(process.pid, signal.SIGKILL)
    assert process.wait() != 0
    assert {*seen, answer(Recommender.load(tmp_path / FINAL))} == {"old"}

    run(tmp_path, REFRESH, "--unlock")
    # The config's settings wait for the next whole run.
    process = start(tmp_path, REFRESH | {"params": {"item-knn": {"top_k": 1}}})
    seen = [*answers_while(process, tmp_path), answer(after := Recommender.load(tmp_path / FINAL))]
    assert process.returncode == 0 and set(seen) == {"old", "new"}
    assert seen == sorted(seen, reverse=True) and after.model.settings == loaded.model.settings
    assert answer(loaded) == "old" and len(loaded.for_all_lists(1)) == 53

    export = pd.read_parquet(tmp_path / REPORT / "recommendations/mine.parquet")
    assert export["item"].tolist() == after.for_all_lists(2, exclude=[3, 4])["item"].tolist()
    assert (tmp_path / REPORT / "index.html").read_text() == page
    assert started(tmp_path, REFRESH) == set()
    follow(tmp_path, "newest", 30)
    stages = {job.split("/")[0] for job in started(tmp_path, REFRESH)}
    assert stages == {"ingest", "subset", "refresh", "export", "bundle"}


def write_export(path):
    """Playlists of a few artists each, as docs/recommending.md describes them."""
    rng, names = np.random.default_rng(0), ["Road trip", "Rainy day", "Workout"]
    rows = [
        (
            ["ann", "bob", "cy"][n % 3] + str(n // 9 or ""),
            n,
            names[n // 3 % 3],
            f"t{track}",
            f"band {track // 5}",
        )
        for n in range(180)
        for track in rng.choice(40, 9, replace=False) + 40 * (n // 3 % 3)
    ]
    pd.DataFrame(rows, columns=["user", "playlist_id", "playlist", "track_id", "artists"]).to_csv(
        path, index=False
    )


def test_the_guides_examples_run(tmp_path, monkeypatch, capsys):
    write_export(tmp_path / "playlists.csv")
    monkeypatch.chdir(tmp_path)
    guide, printed, names = (ROOT / "docs/recommending.md").read_text(), [], {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", guide, re.DOTALL):
        if language == "python":
            exec(code, names)
        elif name := re.match(r"# (\S+)\n", code):
            (tmp_path / name[1]).write_text(code[name.end() :])
        else:
            for line in code.replace("\\\n", "").splitlines():
                done = listlab_command(tmp_path, *shlex.split(line, comments=True)[1:])
                assert done.returncode == 0, (line, done.stderr)
                printed.append(done.stdout)
    assert sum(",because,signal" in one for one in printed) >= 1 and "present rows" in printed[-1]
    export = pd.read_parquet("results/reports/playlists/recommendations/playlists.parquet")
    owned = pd.read_csv("playlists.csv").rename(columns={"track_id": "item"})
    assert len(export) == 180 * 20 and export.merge(owned, on=["user", "item"]).empty
    # Its rows are in no order, so the sequence model's jobs end at once.
    log = (tmp_path / "results/logs/train/playlists/sasrec/seed0.log").read_text()
    assert "no model needs it" in log and not (tmp_path / "results/runs/playlists/sasrec").exists()
    assert set(names["served"].model.data.parents) == {"bpr", "ials"}
    added = pd.read_csv("results/reports/playlists/tables/playlists-signals-blend.csv")
    assert {"Members", "Content", "Titles", "Owner"} <= set(added.to_numpy().ravel())
    assert len(names["picks"]) == 5 and names["picks"]["because"].map(len).min() > 0
