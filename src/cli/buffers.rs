//! Reading the buffers that `scull pack` places, in MiniMalloc's CSV format.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use scull::data::{self, Table};
use scull::memory::Block;

use super::{Result, files};

pub const COLUMNS: [&str; 4] = ["id", "lower", "upper", "size"];

/// One row of the file.
pub struct Buffer {
    pub id: String,
    pub lower: i64,
    pub upper: i64,
    pub size: usize,
}

/// The rows, and their blocks with sizes rounded up to `align`.
pub fn read(path: &Path, align: usize) -> Result<(Vec<Buffer>, Vec<Block>)> {
    let table = match Table::read(&[path], &COLUMNS) {
        Err(data::Error::NoRows(_)) => return Ok(Default::default()),
        table => table?,
    };
    files::say_notes(table.notes());
    check_constraints(&table, align)?;
    let [id, lower, upper, size] = COLUMNS.map(|name| Column::of(&table, name));
    let (id, lower, upper, size) = (id?, lower?, upper?, size?);
    let (mut buffers, mut blocks, mut rows) = (Vec::new(), Vec::new(), HashMap::new());
    for (row, &name) in id.cells.iter().enumerate() {
        if let Some(first) = rows.insert(name, row) {
            let line = table.place("id", first)?.line;
            return id.refuse(row, format_args!("is also the id on line {line}"));
        }
        let buffer = Buffer {
            id: name.into(),
            lower: lower.number(row, "a whole number")?,
            upper: upper.number(row, "a whole number")?,
            size: size.number(row, "a whole number of bytes")?,
        };
        if buffer.upper < buffer.lower {
            return upper.refuse(row, format_args!("is before lower, {}", buffer.lower));
        }
        let Some(bytes) = buffer.size.checked_next_multiple_of(align) else {
            return size.refuse(row, "is too large to align");
        };
        // Times may be negative, and only their order matters.
        let order = |time: i64| usize::try_from(time.abs_diff(i64::MIN));
        let alive = order(buffer.lower)?..order(buffer.upper)?;
        blocks.push(Block { bytes, alive });
        buffers.push(buffer);
    }
    if ends_in_totals(&buffers) {
        let place = table.place("id", buffers.len() - 1)?;
        files::say_notes([format!(
            "{place}: this looks like a row of totals, but is packed as a buffer"
        )]);
    }
    Ok((buffers, blocks))
}

fn ends_in_totals(buffers: &[Buffer]) -> bool {
    buffers.split_last().is_some_and(|(last, others)| {
        let sum = others
            .iter()
            .map(|buffer| buffer.size)
            .fold(0, usize::saturating_add);
        last.size == sum && last.id.to_lowercase().contains("total")
    })
}

/// A plan that ignored one of the format's optional columns would be wrong for its user.
fn check_constraints(table: &Table, align: usize) -> Result {
    for name in ["alignment", "gaps", "offset"] {
        let column = match Column::of(table, name) {
            Err(data::Error::NoColumn { .. }) => continue,
            column => column?,
        };
        for row in (0..table.rows()).filter(|&row| !column.cells[row].is_empty()) {
            if name != "alignment" {
                return column.refuse(
                    row,
                    "cannot be honoured; remove the column to plan without it",
                );
            }
            let wanted: usize = column.number(row, "a whole number of bytes")?;
            if !align.is_multiple_of(wanted.max(1)) {
                return column.refuse(row, format_args!("needs --align {wanted}, or a multiple"));
            }
        }
    }
    Ok(())
}

struct Column<'t> {
    table: &'t Table,
    name: &'static str,
    cells: Vec<&'t str>,
}

impl<'t> Column<'t> {
    fn of(table: &'t Table, name: &'static str) -> data::Result<Self> {
        let cells = table.plain_cells(name)?;
        Ok(Self { table, name, cells })
    }

    fn number<T: FromStr>(&self, row: usize, kind: &str) -> Result<T> {
        let cell = self.cells[row];
        // A spreadsheet may add zeros after a point, but three of them could mean thousands.
        let whole = [".0", ".00"]
            .iter()
            .find_map(|zeros| cell.strip_suffix(zeros));
        let parsed = whole.unwrap_or(cell).parse();
        parsed.or_else(|_| {
            self.refuse(
                row,
                format_args!("is not {kind}, in digits and within 64 bits"),
            )
        })
    }

    fn refuse<T>(&self, row: usize, reason: impl Display) -> Result<T> {
        let place = self.table.place(self.name, row)?;
        Err(format!("{place}: {} {reason}", data::quote(self.cells[row])).into())
    }
}
