"""Runs the tutorial's code in a Jupyter kernel. With --write, its output goes into the page."""

import argparse
import base64
import os
import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"

# A cell, and then the places for its text and its picture.
CELL = re.compile(
    r"```python\n(?P<code>.*?)```\n(\n```text\n(?P<text>.*?)```\n)?(\n!\[[^]]*]\((?P<image>.*?)\))?",
    re.DOTALL,
)


def run(sources: list[str]) -> list[list[nbformat.NotebookNode]]:
    """The outputs of each cell."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.pop("HPES_STORE", None)
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, timeout=600).execute(cwd=folder)
    return [cell.outputs for cell in notebook.cells]


def text_of(outputs: list[nbformat.NotebookNode]) -> str:
    """Without progress bars and pictures."""
    plain = (each for each in outputs if each.get("data", {}).keys() <= {"text/plain"})
    parts = (each.get("text") or each.data["text/plain"] + "\n" for each in plain)
    return "".join(parts).replace("\r", "").replace("\n\n", "\n")


def picture_of(outputs: list[nbformat.NotebookNode]) -> bytes:
    (picture,) = (each.data["image/png"] for each in outputs if "image/png" in each.get("data", {}))
    return base64.b64decode(picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    write = parser.parse_args().write
    page = PAGE.read_text(encoding="utf-8")
    cells = list(CELL.finditer(page))
    results = run([cell["code"] for cell in cells])
    for cell, outputs in reversed(list(zip(cells, results, strict=True))):
        if cell["text"] is not None:
            print(text := text_of(outputs))
            page = page[: cell.start("text")] + text + page[cell.end("text") :]
        picture = picture_of(outputs) if cell["image"] else None
        if write and picture:
            (PAGE.parent / cell["image"]).write_bytes(picture)
    if write:
        PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
