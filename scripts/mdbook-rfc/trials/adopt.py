"""Takes three published crates from `init` through `implement`, with the toolkit installed outside its checkout."""

import argparse
import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from common import TOOLKIT, expect, install, run, write


@dataclass
class Case:
    """A feature to add to the first of `crates`. Its `code` has BODY where the work goes."""

    crates: list[str]
    declaration: str
    code: str
    body: str
    example: str
    features: str = "[]"


CASES = {
    "features": Case(
        ["arrayvec@0.7.6"],
        '#[cfg(feature = "serde")]\npub mod answer;',
        "pub fn answer() -> u32 { BODY }",
        "42",
        "arrayvec::answer::answer()",
        features='["serde"]',
    ),
    "proc-macro": Case(
        ["indoc@2.0.6"],
        "mod answer;\n#[proc_macro]\n"
        "pub fn answer(_: TokenStream) -> TokenStream { answer::expansion().parse().unwrap() }",
        'pub fn expansion() -> &\'static str { "{ fn f() -> u32 { BODY } f() }" }',
        "42",
        "indoc::answer!()",
    ),
    "workspace": Case(
        ["strum@0.27.2", "strum_macros@0.27.2"],
        "pub mod answer;",
        "pub fn answer() -> usize { BODY }",
        "42",
        "{ #[derive(strum_macros::EnumCount)] enum E { A } strum::answer::answer() * <E as strum::EnumCount>::COUNT }",
        features='["strum/derive"]',
    ),
}

RFC = """# RFC 0001: Answer

- Status: proposed
- Governs: `{source}`

## Problem

There is no answer.

## Design

```rust
println!("{{}}", {example});
```

```output
42
```

## Guarantees

- The answer is 42. Tests: `answer::is_42`

## Alternatives

Asking again.
"""


def fetch(crate: str, scratch: Path, destination: Path) -> None:
    name, version = crate.split("@")
    write(scratch / "src/lib.rs", "")
    write(scratch / "Cargo.toml", f'[package]\nname = "fetch"\nedition = "2024"\n[dependencies]\n{name} = "={version}"')
    packages = json.loads(run(scratch, "cargo", "metadata", "--quiet", "--format-version=1"))["packages"]
    manifest = next(package["manifest_path"] for package in packages if package["name"] == name)
    shutil.copytree(Path(manifest).parent, destination)


def lay_out(case: Case, scratch: Path, root: Path) -> Path:
    """Returns the directory of the first crate, which is `root` unless there are several."""
    names = [crate.split("@")[0] for crate in case.crates]
    homes = [root] if len(names) == 1 else [root / name for name in names]
    for crate, home in zip(case.crates, homes, strict=True):
        fetch(crate, scratch / "fetch", home)
    if len(names) > 1:
        patches = "".join(f'{name} = {{ path = "{name}" }}\n' for name in names)
        members = json.dumps(names)
        write(root / "Cargo.toml", f'[workspace]\nmembers = {members}\nresolver = "2"\n[patch.crates-io]\n{patches}')
    write(root / ".gitignore", "target\n")
    return homes[0]


def adopt(toolkit: Path, case: Case, scratch: Path, awkward: bool) -> None:
    root = scratch / ("my crate" if awkward else "crate")
    variables = {"CARGO_TARGET_DIR": str(scratch / "built here")} if awkward else {}
    home = lay_out(case, scratch, root)

    def texts() -> list[Path]:
        return [file for file in root.rglob("*") if file.suffix in (".rs", ".md", ".toml", ".txt")]

    def rfc(*arguments: str, succeeds: bool = True) -> str:
        for file in texts() if awkward else []:
            if b"\n" in file.read_bytes().replace(b"\r\n", b""):
                write(file, file.read_text(), "\r\n")
        printed = run(home, toolkit, *arguments, succeeds=succeeds, **variables)
        for file in texts() if awkward else []:
            if 0 < file.read_bytes().count(b"\r\n") < file.read_bytes().count(b"\n"):
                raise SystemExit(f"{file} has mixed line endings")
        return printed

    def commit(subject: str) -> None:
        run(root, "git", "add", "--all")
        run(root, "git", "-c", "user.name=Trial", "-c", "user.email=trial@example.com", "commit", "-m", subject)

    run(root, "git", "init")
    rfc("init")
    config = root / "book/book.toml"
    write(config, config.read_text().replace("features = []", f"features = {case.features}"))
    rfc("new", "Answer")
    rfc("check")
    commit("Propose")

    source, tests = home / "src/answer.rs", home / "tests/rfcs/answer.rs"
    write(root / "rfcs/0001-answer.md", RFC.format(source=source.relative_to(root).as_posix(), example=case.example))
    write(home / "src/lib.rs", f"{(home / 'src/lib.rs').read_text()}\n{case.declaration}\n")
    write(tests, f'#[test]\n#[ignore = "RFC 0001"]\nfn is_42() {{ assert_eq!({case.example}, 42); }}\n')
    write(source, case.code.replace("BODY", case.body) + "\n")
    expect(rfc("accept", "1", succeeds=False), "passes, but its guarantee is pending")
    write(source, case.code.replace("BODY", "todo!()") + "\n")
    rfc("accept", "1")
    commit("Accept")

    rfc("implement", "1", succeeds=False)
    write(source, case.code.replace("BODY", case.body) + "\n")
    rfc("implement", "1")
    commit("Implement")
    expect(rfc("check"), "1 held")
    expect(rfc("audit", "--replay"), "1 failed there")
    if awkward and (root / "target").exists():
        raise SystemExit("CARGO_TARGET_DIR was not obeyed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=CASES, action="append", help="run only this case")
    parser.add_argument("--install", choices=["path", "git"], action="append", help="install only in this way")
    parser.add_argument("--keep", type=Path, help="install under this directory, for the next run to reuse")
    arguments = parser.parse_args()
    repository = Path(run(TOOLKIT, "git", "rev-parse", "--show-toplevel").strip())
    commit = run(TOOLKIT, "git", "rev-parse", "HEAD").strip()
    sources = {"path": ["--path", str(TOOLKIT)], "git": ["--git", repository.as_uri(), "--rev", commit, "mdbook-rfc"]}
    with tempfile.TemporaryDirectory() as temporary:
        for way in arguments.install or sources:
            toolkit = install((arguments.keep or Path(temporary)).resolve() / way, *sources[way])
            # Both ways build the same program, so each takes one set of conditions.
            awkward = way == "git"
            for name in arguments.case or CASES:
                with tempfile.TemporaryDirectory() as scratch:
                    adopt(toolkit, CASES[name], Path(scratch), awkward)
                conditions = "CARGO_TARGET_DIR, spaces and CRLF" if awkward else "plain"
                print(f"ok: {' and '.join(CASES[name].crates)}, installed by {way}, {conditions}", flush=True)


if __name__ == "__main__":
    main()
