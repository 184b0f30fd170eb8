"""What the commands hand to Snakemake."""

import pytest
from snakemake.cli import get_argument_parser

from listlab.cli import main


def parse_as_snakemake(monkeypatch, command):
    executed = []
    monkeypatch.setattr("os.execv", lambda program, arguments: executed.extend(arguments))
    main(command.split())
    return get_argument_parser().parse_args(executed[3:])


@pytest.mark.parametrize(
    "options",
    [
        "--config=a=1 --config=b=2",
        "--config a=1 b=2",
        "-C a=1 -c2 -Cb=2",
        "--config a=1 -nC b=2",
        "--config a=1 b=2 -- target",
    ],
)
def test_a_refresh_keeps_every_setting_however_it_is_spelt(monkeypatch, options):
    parsed = parse_as_snakemake(monkeypatch, f"refresh {options}")
    assert parsed.config == ["a=1", "b=2", "refresh=true"]
    assert list(parsed.targets) == ["target"] * ("target" in options)


def test_accept_and_promote_become_settings(monkeypatch):
    parsed = parse_as_snakemake(monkeypatch, "promote --configfile a.yaml --accept target -c 2")
    assert parsed.config == ["accept=true", "promote=true"] and parsed.targets == ["target"]


def test_every_config_file_is_read(monkeypatch):
    parsed = parse_as_snakemake(monkeypatch, "run --configfile a.yaml -n --configfile=b.yaml")
    assert [path.name for path in parsed.configfile] == ["a.yaml", "b.yaml"]
