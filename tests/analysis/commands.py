"""Running `rig` in this process."""

from typer.testing import CliRunner

from rig.cli import app


def rig(*arguments):
    result = CliRunner().invoke(app, [str(one) for one in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def simulate_session(protocol, out, trials, *options):
    lab = out.parent / ".lab"
    rig("simulate", protocol, "--out", out, "--trials", trials, "--seed", 1, "--lab", lab, *options)
    return out
