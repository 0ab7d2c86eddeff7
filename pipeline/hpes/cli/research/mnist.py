"""`python -m hpes.cli.research.mnist FOLDER`, which `make mnist` runs."""

from pathlib import Path

import typer

from hpes.cli.research.studies import make_folder
from hpes.cli.running import run_app
from hpes.tasks.digits import mnist

app = typer.Typer(add_completion=False)


@app.command()
def download(folder: Path, mirror: str = mnist.MIRROR) -> None:
    """Download MNIST (11 MB) into FOLDER and verify it. Files already there are only verified."""
    make_folder(folder)
    mnist.download(folder, mirror)
    print(f"MNIST is in {folder}")


if __name__ == "__main__":
    run_app(app)
