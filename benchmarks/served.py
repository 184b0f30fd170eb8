"""The blend as it is served: beside version 0.2.0, in a large catalogue, and through a refresh."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import measure, pipeline, row, timed
from versions import released

_LATENCY = "{median:.1f} ms; 99% within {p99:.1f} ms"


def beside_the_release(run: str, raw_dir: Path) -> None:
    release = released()
    old, env = str(release.tree / "results/runs/aotm/blend/seed0"), release.env
    study = {"datasets": ["aotm"], "models": ["blend"], "seeds": [0], "raw_dir": str(raw_dir)}
    if not Path(old, "data").exists():
        release.run(release.tree, study)
    ours, theirs = (
        measure("serving", "all_lists", run),
        measure("serving", "all_lists", old, env=env),
    )
    ratio = theirs["seconds"] / ours["seconds"]
    row(
        "All lists",
        f"{ours['seconds']:.1f} s",
        f"0.2.0: {theirs['seconds']:.1f} s",
        f"{ratio:.1f}x",
    )
    row("The same as a batch of new lists", f"{measure('serving', 'batch', run)['seconds']:.1f} s")
    ours, theirs = measure("serving", "latency", run), measure("serving", "latency", old, env=env)
    row("One recommendation", _LATENCY.format(**ours), "0.2.0: " + _LATENCY.format(**theirs))


def in_a_large_catalogue() -> None:
    """Made-up playlists like an unfiltered export: long, titled, and most tracks occur once."""
    import listlab

    rng = np.random.default_rng(0)
    tracks = rng.permutation(np.append(np.arange(110_000), rng.zipf(1.1, 60_000) % 110_000))
    lists = np.sort(rng.integers(400, size=len(tracks)))
    rows = pd.DataFrame(
        {"list": lists, "item": tracks, "artist": tracks // 4, "album": tracks // 2}
    )
    rows["list_title"] = [f"mix {number % 50}" for number in lists]
    features = {"artist": "category", "album": "category"}
    with tempfile.TemporaryDirectory() as run:
        listlab.fit("blend", listlab.Dataset.from_frame(rows, features=features)).save(run)
        row("One among 110,000 items", _LATENCY.format(**measure("serving", "latency", run)))


def refresh(raw_dir: Path) -> None:
    """The AotM subset as a user's table, to which one row is added."""
    import listlab

    rows = listlab.Dataset.builtin("aotm", raw_dir).rows
    config = ["datasets=[mine]", "data={mine: {path: lists.csv}}", "models=[blend]", "seeds=[0]"]
    config += ["recommend={model: blend}"]
    added = pd.DataFrame([[*rows.iloc[len(rows) // 2, :2], "a new song"]], columns=rows.columns)
    with tempfile.TemporaryDirectory() as folder:
        seconds, firsts = [], []
        for table, more in ((rows, []), (pd.concat([rows, added]), ["refresh=true"])):
            table.to_csv(Path(folder, "lists.csv"), index=False)
            command = pipeline("--config", *config, *more)
            run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            seconds.append(timed(run))
            export = pd.read_parquet(Path(folder, "results/reports/mine/recommendations"))
            firsts.append(export[export["rank"] == 1].set_index("list")["item"].sort_index())
    changed = (firsts[0] != firsts[1]).mean()
    row(
        "A refresh",
        f"{seconds[1]:.0f} s",
        f"the first run: {seconds[0]:.0f} s",
        f"{changed:.1%} changed",
    )
