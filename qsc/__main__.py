"""`python -m qsc` is the `qsc` command."""

from qsc.cli.main import app

if __name__ == "__main__":
    app(prog_name="qsc")
