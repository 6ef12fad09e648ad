"""What the trials share: running commands, writing files and installing the toolkit."""

import os
import subprocess
from pathlib import Path

TOOLKIT = Path(__file__).resolve().parents[1]


def run(directory: Path, *command: str | Path, succeeds: bool = True, **variables: str) -> str:
    """Returns what the command printed, and stops the trial if it does not end as expected."""
    environment = {name: value for name, value in os.environ.items() if name != "CARGO_TARGET_DIR"}
    done = subprocess.run(
        command, cwd=directory, env=environment | variables, capture_output=True, text=True, check=False
    )
    if (done.returncode == 0) != succeeds:
        raise SystemExit(f"{command} in {directory} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def expect(text: str, phrase: str) -> None:
    if phrase not in text:
        raise SystemExit(f"expected {phrase!r} in:\n{text}")


def write(file: Path, text: str, newline: str = "\n") -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8", newline=newline)


def install(root: Path, *source: str | Path) -> Path:
    """Installs the toolkit under `root` as a user would, and returns the program."""
    root.mkdir(parents=True, exist_ok=True)
    run(root, "cargo", "install", "--locked", "--root", root, "--target-dir", root.parent / "build", *source)
    return root / "bin" / "mdbook-rfc"
