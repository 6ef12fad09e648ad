//! The checks that read only text.

mod blocks;
pub mod governance;
pub mod links;
mod relations;
mod structure;

use anyhow::Result;

use crate::project::Project;
use crate::report::Report;

pub fn check(project: &Project, report: &mut Report) -> Result<()> {
    for rfc in &project.rfcs {
        structure::check(project, rfc, report);
        relations::check(project, rfc, report);
    }
    for chapter in project.chapters() {
        blocks::check(project, chapter, report);
    }
    links::check(project, report)?;
    governance::check(project, report)
}
