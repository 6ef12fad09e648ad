//! Everything that is asked of git. The user's repository is only read.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::tree::portable;

pub struct Repository {
    root: PathBuf,
    /// The way from the root to the workspace.
    prefix: PathBuf,
    pub is_shallow: bool,
}

/// A file as one commit left it.
pub struct Version {
    pub commit: String,
    /// The date and the subject.
    pub description: String,
    pub text: String,
}

impl Repository {
    pub fn around(workspace: &Path) -> Result<Self> {
        let ask = |question| {
            git(workspace, &["rev-parse", question])
                .map(|answer| answer.trim_end_matches('\n').to_owned())
        };
        Ok(Self {
            root: ask("--show-toplevel")
                .context("there is no git history here to audit")?
                .into(),
            prefix: ask("--show-prefix")?.into(),
            is_shallow: ask("--is-shallow-repository")? == "true",
        })
    }

    /// The committed versions of a file of the workspace, oldest first, across renames.
    pub fn versions(&self, file: &Path) -> Result<Vec<Version>> {
        if git(&self.root, &["rev-parse", "--verify", "HEAD"]).is_err() {
            return Ok(Vec::new());
        }
        let path = portable(&self.prefix.join(file));
        let format = [
            "--no-show-signature",
            "--name-status",
            "-z",
            "--format=%x01%h %as, %s",
        ];
        let log = git(
            &self.root,
            &[
                &["log", "--follow", "--topo-order"],
                &format[..],
                &["--", &path],
            ]
            .concat(),
        )?;
        let mut versions = Vec::new();
        for record in log.split('\u{1}') {
            let fields: Vec<&str> = record
                .split('\0')
                .map(str::trim)
                .filter(|field| !field.is_empty())
                .collect();
            let [title, change, .., path] = fields[..] else {
                continue;
            };
            let (commit, description) = title.split_once(' ').unwrap_or((title, ""));
            if change != "D" {
                let text = git(
                    &self.root,
                    &["cat-file", "blob", &format!("{commit}:{path}")],
                )?;
                versions.push(Version {
                    commit: commit.to_owned(),
                    description: description.to_owned(),
                    text,
                });
            }
            // git follows a copy too, but the history of the original is another RFC's.
            if change.starts_with('C') {
                break;
            }
        }
        versions.reverse();
        Ok(versions)
    }

    /// Makes `directory` a clone that holds `commit` and nothing else. Returns the workspace in it.
    pub fn check_out(&self, commit: &str, directory: &Path) -> Result<PathBuf> {
        if !directory.join(".git").exists() {
            std::fs::create_dir_all(directory)?;
            git(
                directory,
                &[
                    "clone",
                    "--quiet",
                    "--shared",
                    "--no-checkout",
                    &self.root.to_string_lossy(),
                    ".",
                ],
            )?;
        }
        git(
            directory,
            &["checkout", "--quiet", "--force", "--detach", commit],
        )?;
        git(directory, &["clean", "--quiet", "--force", "-dx"])?;
        Ok(directory.join(&self.prefix))
    }
}

fn git(directory: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    // Under a git hook these are set, and would aim the clone's commands at the user's repository.
    for name in [
        "GIT_DIR",
        "GIT_COMMON_DIR",
        "GIT_INDEX_FILE",
        "GIT_WORK_TREE",
    ] {
        command.env_remove(name);
    }
    command
        .arg("--literal-pathspecs")
        .args(arguments)
        .current_dir(directory)
        .stdin(Stdio::null());
    let output = command.output().context("cannot run git")?;
    ensure!(
        output.status.success(),
        "git {}: {}",
        arguments[0],
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
