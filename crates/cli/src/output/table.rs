//! Rows with aligned columns.

/// A column never gets narrower, so the rows of a watch line up with those before them.
#[derive(Default)]
pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    pub fn render(&mut self, rows: &[Vec<String>]) -> String {
        for row in rows {
            self.widths.resize(self.widths.len().max(row.len()), 0);
            self.widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.chars().count().max(*width));
        }
        let line = |row: &Vec<String>| {
            let cells: String = row.iter().zip(&self.widths).map(|(cell, width)| format!("{cell:width$}   ")).collect();
            format!("{}\n", cells.trim_end())
        };
        rows.iter().map(line).collect()
    }
}
