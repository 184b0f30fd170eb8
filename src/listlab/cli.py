"""The `listlab` command."""

import argparse
import os
import sys
from collections import Counter, defaultdict
from pathlib import Path

from listlab import __version__
from listlab.errors import UserError, suggest
from listlab.logs import redirect_logs
from listlab.process import tune_process

# The commands that start Snakemake, and the config settings that each stands for.
_RUN_SETTINGS = {"run": [], "refresh": ["refresh=true"], "promote": ["promote=true"]}


def workflow_folder() -> Path:
    """The copy inside the wheel or, in an editable install, the checkout."""
    package = Path(__file__).parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parents[1]


def _with_bundled_slurm(arguments: list[str]) -> list[str]:
    """Snakemake finds the bundled profile only by --workflow-profile. The user's own one wins."""
    for at, argument in enumerate(arguments):
        if argument == "--profile=slurm" or arguments[at : at + 2] == ["--profile", "slurm"]:
            from snakemake.cli import get_profile_dir

            if get_profile_dir("slurm") is None:
                renamed = argument.replace("--profile", "--workflow-profile")
                return [*arguments[:at], renamed, *arguments[at + 1 :]]
    return arguments


def _join_config_options(arguments: list[str], added: list[str]) -> list[str]:
    """Snakemake heeds only the last --config, so one is appended that has every setting.

    `added` holds further KEY=VALUE settings, and --accept stands for one more.
    """
    from listlab.config.yaml_limits import check_config_size

    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = ["--config=accept=true" if word == "--accept" else word for word in arguments[:end]]
    parser = argparse.ArgumentParser(prog="listlab run", add_help=False, allow_abbrev=False)
    parser.add_argument("--config", "-C", nargs="*", action="extend", default=[])
    parser.add_argument("--configfile", "--configfiles", nargs="+", action="extend", default=[])
    # Snakemake's flags that may stand in one word with -C, as in -nC.
    parser.add_argument("-n", "-p", "-k", "-f", "-F", action="store_true")
    given = parser.parse_known_args(options)[0]
    settings = [*given.config, *(setting for setting in added if setting not in given.config)]
    check_config_size(given.configfile, settings)
    options += ["--configfile", *given.configfile] * (len(given.configfile) > 1)
    return [*options, *["--config", *settings] * bool(settings), *arguments[end:]]


def _run(arguments: list[str], settings: list[str]) -> None:
    command = [
        sys.executable,
        "-m",
        "snakemake",
        "--snakefile",
        str(workflow_folder() / "Snakefile"),
        *_with_bundled_slurm(_join_config_options(arguments, settings)),
    ]
    # Replacing this process lets Ctrl-C and a scheduler's signals reach Snakemake itself.
    os.execv(sys.executable, command)


def _init(options: argparse.Namespace) -> None:
    from listlab.starter import write_config

    told, encoding = write_config(Path(options.file), Path(options.output)), sys.stdout.encoding
    print(told.encode(encoding, "backslashreplace").decode(encoding))


def _recommend(options: argparse.Namespace) -> None:
    from listlab.recommend import Options, Recommender
    from listlab.serving.ids import with_file
    from listlab.text import to_csv

    if not all("=" in pair for pair in options.model_file):
        raise UserError("--model-file lacks the model's name; write it as NAME=FILE.")
    asked = [key for key in ("list", "items", "similar", "batch") if vars(options)[key] is not None]
    if not asked and options.user is None and options.title is None:
        raise UserError(
            "Say what to continue: --list, --items, --title, --user, --similar or --batch."
        )
    if options.title is not None and asked not in ([], ["items"]):
        raise UserError("--title is a new list's; give it alone, or with --items or --user.")
    if options.batch and options.user is not None:
        raise UserError("A batch names its own owners, in a column 'user'; leave out --user.")
    filters: Options = {
        "exclude": with_file(options.exclude, options.exclude_file),
        "only": with_file(options.only, options.only_file),
        "exclude_owned": options.exclude_owned,
        "explain": options.explain,
    }
    recommender = Recommender.load(
        options.run, dict(pair.split("=", 1) for pair in options.model_file)
    )
    k, user = options.k, options.user
    if options.list is not None:
        table = recommender.for_list(options.list, k, user, **filters)
    elif options.similar is not None:
        table = recommender.similar_items(options.similar, k, user, **filters)
    elif options.batch is not None:
        table = recommender.for_lists(options.batch, k, **filters)
    elif options.items or options.title is not None:
        table = recommender.for_items(options.items or (), k, user, options.title, **filters)
    else:
        table = recommender.for_user(user, k, **filters)
    sys.stdout.write(to_csv(table))


def _models(options: argparse.Namespace) -> None:
    from listlab.models.registry import MODELS

    if options.name is None:
        for name, cls in MODELS.items():
            print(f"{name:16} {cls.card.citation}".rstrip())
        return
    if options.name not in MODELS:
        raise UserError(f"Model '{options.name}' is not known; {suggest(options.name, MODELS)}")
    cls = MODELS[options.name]
    for key, field in cls.model_fields.items():
        # A subclass that only changes a default keeps the description of its base.
        declared = [getattr(base, "model_fields", {}).get(key) for base in cls.__mro__]
        notes = [one.description for one in declared if one and one.description][:1]
        places = defaultdict(list)
        shapes = {f"{trait} data": values for trait, values in cls.card.by_shape.items()}
        for data, preset in {**shapes, **cls.card.presets}.items():
            if preset.get(key, field.default) != field.default:
                places[str(preset[key])].append(data)
        notes += [f"On {', '.join(names)}: {value}." for value, names in places.items()]
        notes += [f"Searched: {cls.card.search[key]}."] if key in cls.card.search else []
        print(f"{key}: {field.default}" + (f"  # {' '.join(notes)}" if notes else ""))


def _clean(options: argparse.Namespace) -> None:
    from listlab.pipeline.stages import STAGES
    from listlab.store.clean import find_unused
    from listlab.store.locks import lock_for_cleaning
    from listlab.store.results import STORE

    results = Path(options.results)
    if not (results / STORE).is_dir():
        return print(f"There is nothing to remove: {results / STORE} does not exist.")
    with lock_for_cleaning(results / STORE):
        unused = find_unused(results, STAGES)
    for record, study in unused.unfinished_studies.items():
        print(f"The work of the unfinished study '{study}' stays; delete {record} to release it.")
    directories = [*unused.results, *unused.temporary_directories]
    if not (directories or unused.views):
        return print("There is nothing to remove.")
    stages = Counter(directory.parent.name for directory in directories)
    print("No report, served model or unfinished study needs these:")
    print(*(f"  {count} of {stage}" for stage, count in stages.items()), sep="\n")
    print(*(f"  {view}" for view in unused.views), sep="\n", end="\n" * bool(unused.views))
    print(f"Removing them will free {unused.freed_bytes / 1e6:,.1f} MB.", flush=True)
    if not options.yes:
        print("Remove them? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            return print("\nNothing was removed; --yes removes them without asking.")
    # The lock is not held during the question, where it would block a nightly refresh.
    with lock_for_cleaning(results / STORE):
        if find_unused(results, STAGES) != unused:
            raise UserError(
                f"{results} has changed since it was listed; run `listlab clean` again."
            )
        unused.remove()
    print("Removed.")


def _export_split(options: argparse.Namespace) -> None:
    from listlab.store.exports import export_frames
    from listlab.store.splits import load_split

    frames = load_split(Path(options.data)).to_frames()
    export_frames(frames, Path(options.folder))
    for name, frame in frames.items():
        print(f"{Path(options.folder, name)}.parquet: {len(frame):,} rows")


def _schema(options: argparse.Namespace) -> None:
    from listlab.pipeline.schema import config_schema

    sys.stdout.write(config_schema())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="listlab", description="Train, compare and use recommenders for user-generated lists."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser(
        "run",
        help="run the pipeline here; takes --accept, and Snakemake's arguments, such as --cores 2",
    )
    commands.add_parser(
        "refresh", help="refit the served model on the present rows; takes the arguments of run"
    )
    commands.add_parser(
        "promote", help="serve this study's model in place of another's; takes the arguments of run"
    )
    init = commands.add_parser("init", help="write a study config for a file of your own")
    init.add_argument("file", help="a table, or a folder, zip or quoted pattern of them")
    init.add_argument("-o", "--output", default="study.yaml", help="default: study.yaml")
    init.set_defaults(action=_init)
    recommend = commands.add_parser(
        "recommend", help="continue a list with a fitted run; prints CSV"
    )
    recommend.add_argument("run", help="a run folder, such as results/runs/demo/sasrec/seed0")
    source = recommend.add_mutually_exclusive_group()
    source.add_argument("--list", metavar="ID", help="a known list")
    source.add_argument(
        "--items",
        metavar="ID",
        nargs="+",
        action="extend",
        help="the items of a new list, in order",
    )
    source.add_argument("--similar", metavar="ID", help="the items that are most like this one")
    source.add_argument(
        "--batch", metavar="FILE", help="many new lists: a table of list, item and, if known, user"
    )
    recommend.add_argument("--user", metavar="ID", help="the list's owner; alone, it starts a list")
    recommend.add_argument("--title", metavar="TEXT", help="a new list's title; it needs no items")
    for name, what in (("exclude", "never these items"), ("only", "none but these items")):
        recommend.add_argument(f"--{name}", metavar="ID", nargs="+", action="extend", help=what)
        recommend.add_argument(
            f"--{name}-file", metavar="FILE", help="the same, an id on each line"
        )
    recommend.add_argument(
        "--exclude-owned", action="store_true", help="nothing that is in any list of the owner"
    )
    recommend.add_argument(
        "--explain", action="store_true", help="name the list's items that did most for each"
    )
    recommend.add_argument("-k", type=int, default=10, help="how many items (default: 10)")
    recommend.add_argument(
        "--model-file",
        metavar="NAME=FILE",
        action="append",
        default=[],
        help="the file of a model that is not built in",
    )
    recommend.set_defaults(action=_recommend)
    models = commands.add_parser("models", help="list the models, or show one model's settings")
    models.add_argument("name", nargs="?")
    models.set_defaults(action=_models)
    clean = commands.add_parser(
        "clean", help="remove the results that no report, served model or unfinished study needs"
    )
    clean.add_argument("results", nargs="?", default="results", help="the results folder")
    clean.add_argument("-y", "--yes", action="store_true", help="do not ask first")
    clean.set_defaults(action=_clean)
    export = commands.add_parser(
        "export-split", help="write the training rows and test queries for another library"
    )
    export.add_argument("data", help="a split's folder, such as results/data/demo")
    export.add_argument("folder", help="where the Parquet files go")
    export.set_defaults(action=_export_split)
    schema = commands.add_parser("schema", help="print the JSON schema of the config")
    schema.set_defaults(action=_schema)
    return parser


def main(arguments: list[str] | None = None) -> None:
    is_command = arguments is None
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        if arguments and arguments[0] in _RUN_SETTINGS:
            return _run(arguments[1:], _RUN_SETTINGS[arguments[0]])
        options = _parser().parse_args(arguments)
        if is_command:
            tune_process()
        with redirect_logs():
            options.action(options)
    except UserError as error:
        sys.exit(f"Error: {error}")
    if is_command and options.action is _recommend:
        # It has written no file, and unloading torch would add a tenth to the wait.
        sys.stdout.flush()
        os._exit(0)
