//! Makes the next RFC and its test module.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Package, Target};

use super::create;
use crate::project::{Project, RFC_DIRECTORY, TEMPLATE};
use crate::report::Location;
use crate::tree::{Tree, parent};
use crate::workspace::Workspace;

pub const BUILT_IN_TEMPLATE: &str = include_str!("../../templates/rfc.md");

/// The one test binary that holds a module for each RFC, since each binary costs a link.
const TEST_TARGET: &str = "rfcs";
const TEST_ROOT: &str = "tests/rfcs/main.rs";

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false \
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct \
    super trait true try type typeof unsafe unsized use virtual where while yield";

/// Keeps file names well within every system's limit.
const MOST_WORDS: usize = 8;

pub fn run(project: &Project, title: &str, package: Option<&str>) -> Result<()> {
    let title = title.trim();
    ensure!(
        !title.is_empty() && !title.contains(char::is_control),
        "a title is one line of text"
    );
    let (workspace, number) = (&project.workspace, project.next_number());
    let mut tree = project.tree().clone();
    let package = choose_package(workspace, package)?;
    let template = if tree.has(Path::new(TEMPLATE)) {
        tree.read(Path::new(TEMPLATE))?
    } else {
        BUILT_IN_TEMPLATE.to_owned()
    };
    let lowered = title.to_lowercase();
    let words = lowered
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let slug = Some(words.take(MOST_WORDS).collect::<Vec<_>>().join("-"))
        .filter(|slug| !slug.is_empty())
        .unwrap_or("rfc".into());

    let root = test_root(workspace, package, &mut tree)?;
    let mut module = slug.replace('-', "_");
    let file = |module: &str| parent(&root).join(format!("{module}.rs"));
    if module.starts_with(|letter: char| letter.is_ascii_digit())
        || KEYWORDS.split(' ').any(|keyword| keyword == module)
        || tree.has(&file(&module))
        || tree.has(&parent(&root).join(&module))
    {
        module = format!("rfc_{}", number.digits());
    }
    declare(&mut tree, &root, &module)?;

    let text = template
        .replace("{number}", &number.digits())
        .replace("{module}", &module)
        .replace("{title}", title);
    create(
        &tree,
        &Path::new(RFC_DIRECTORY).join(format!("{}-{slug}.md", number.digits())),
        &text,
    )?;
    create(
        &tree,
        &file(&module),
        &format!(
            "//! The tests of {number}. Until its code exists, each carries `#[ignore = \"{number}\"]`.\n"
        ),
    )?;
    tree.write()
}

/// The one that is named, or else the nearest around the current directory, or else the only one.
fn choose_package<'a>(workspace: &'a Workspace, name: Option<&str>) -> Result<&'a Package> {
    let here = workspace.tree.relative(env::current_dir()?);
    let chosen = match (name, workspace.packages.as_slice()) {
        (Some(name), packages) => packages.iter().find(|package| package.name == name),
        (None, [only]) => Some(only),
        (None, _) => here
            .ancestors()
            .find_map(|directory| workspace.package_at(directory)),
    };
    let names: Vec<&str> = workspace
        .packages
        .iter()
        .map(|package| package.name.as_str())
        .collect();
    chosen.with_context(|| {
        format!(
            "say with --package where the tests go: {}",
            names.join(", ")
        )
    })
}

/// The root of the test binary, which is made if there is none.
fn test_root(workspace: &Workspace, package: &Package, tree: &mut Tree) -> Result<PathBuf> {
    let is_ours = |target: &&Target| target.is_test() && target.name == TEST_TARGET;
    if let Some(target) = package.targets.iter().find(is_ours) {
        return Ok(tree.relative(&target.src_path));
    }
    let home = workspace.directory_of(package);
    let root = home.join(TEST_ROOT);
    if !tree.has(&root) {
        create(tree, &root, "//! One module for each RFC.\n\n")?;
    }
    // A manifest can turn off the discovery of tests in several ways, so Cargo is asked.
    let now = Workspace::find(&tree.root)?;
    if !now
        .package_at(&home)
        .is_some_and(|package| package.targets.iter().any(|target| is_ours(&target)))
    {
        let manifest = home.join("Cargo.toml");
        let end = Location::new(&manifest, tree.read(&manifest)?.lines().count() + 1);
        let table = [
            String::new(),
            "[[test]]".into(),
            format!("name = {TEST_TARGET:?}"),
            format!("path = {TEST_ROOT:?}"),
        ];
        tree.splice(&end, 0, &table)?;
    }
    Ok(root)
}

/// Adds `mod name;` to the last run of such lines, where rustfmt would put it.
fn declare(tree: &mut Tree, root: &Path, module: &str) -> Result<()> {
    let text = tree.read(root)?;
    let lines: Vec<&str> = text.lines().collect();
    let declared = |line: &'_ &str| Some(line.strip_prefix("mod ")?.strip_suffix(';')?.to_owned());
    let mut index = lines
        .iter()
        .rposition(|line| declared(line).is_some())
        .map_or(lines.len(), |last| last + 1);
    while let [above @ .., line] = &lines[..index]
        && declared(line).is_some_and(|other| other.as_str() > module)
    {
        // A module's attributes and comments go with it, and its macros reach only what follows it.
        let start = above
            .iter()
            .rposition(stands_apart)
            .map_or(0, |line| line + 1);
        if above[start..].contains(&"#[macro_use]") {
            break;
        }
        index = start;
    }
    tree.splice(
        &Location::new(root, index + 1),
        0,
        &[format!("mod {module};")],
    )
}

/// Whether a line is no part of the item below it.
fn stands_apart(line: &&str) -> bool {
    line.is_empty()
        || line.ends_with([';', '}'])
        || line.starts_with("//!")
        || line.starts_with("#![")
}
