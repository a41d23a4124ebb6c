//! Aligned columns that fit the terminal.

use std::io;

use unicode_width::UnicodeWidthStr;

use super::{
    Output, fit, safe,
    style::{FAINT, Style},
};

const GAP: usize = 2;

pub struct Column {
    heading: String,
    is_number: bool,
    /// What it can be cut down to in a narrow terminal.
    least: usize,
    /// The order in which columns are left out if that is not enough.
    expendable: Option<u8>,
}

impl Column {
    pub fn text(heading: &str) -> Self {
        Self {
            heading: heading.to_uppercase(),
            is_number: false,
            least: usize::MAX,
            expendable: None,
        }
    }

    pub fn number(heading: &str) -> Self {
        Self { is_number: true, ..Self::text(heading) }
    }

    pub fn shrinks_to(self, least: usize) -> Self {
        Self { least, ..self }
    }

    pub fn expendable(self, order: u8) -> Self {
        Self { expendable: Some(order), ..self }
    }
}

pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<(Style, String)>>,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        let columns = Vec::from_iter(columns);
        let headings = columns.iter().map(|column| (FAINT, column.heading.clone())).collect();
        Self { columns, rows: vec![headings] }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = (Style, String)>) {
        self.rows.push(
            cells
                .into_iter()
                .map(|(style, text)| (style, safe(&text).replace(['\n', '\t'], " ")))
                .collect(),
        );
    }

    /// Writes it as the whole of the output.
    pub fn print(&self, out: Output) -> io::Result<()> {
        let mut out = out.paged();
        self.write(&mut out)?;
        out.finish()
    }

    pub fn write(&self, out: &mut Output) -> io::Result<()> {
        let shown = self.layout(out.width.unwrap_or(usize::MAX));
        for row in &self.rows {
            let mut indent = 0;
            for &(index, width) in &shown {
                let (style, text) = &row[index];
                let text = fit(text, width);
                let spare = width.saturating_sub(text.width());
                let (before, after) =
                    if self.columns[index].is_number { (spare, 0) } else { (0, spare) };
                out.put(Style::new(), " ".repeat(indent + before))?.put(*style, text)?;
                indent = after + GAP;
            }
            out.end_line()?;
        }
        Ok(())
    }

    /// The columns to show, by index, with their widths.
    fn layout(&self, available: usize) -> Vec<(usize, usize)> {
        let widest =
            |index: usize| self.rows.iter().map(|row| row[index].1.width()).max().unwrap_or(0);
        let mut shown: Vec<_> =
            (0..self.columns.len()).map(|index| (index, widest(index))).collect();
        let least = |&(index, width): &(usize, usize)| width.min(self.columns[index].least);
        let total = |widths: &mut dyn Iterator<Item = usize>| {
            widths.map(|width| width + GAP).sum::<usize>() - GAP
        };

        while total(&mut shown.iter().map(least)) > available
            && let Some((_, first)) = shown
                .iter()
                .filter_map(|(index, _)| Some((self.columns[*index].expendable?, *index)))
                .min()
        {
            shown.retain(|(index, _)| *index != first);
        }
        while total(&mut shown.iter().map(|(_, width)| *width)) > available
            && let Some(roomiest) = shown
                .iter_mut()
                .filter(|column| column.1 > least(column))
                .max_by_key(|column| column.1)
        {
            roomiest.1 -= 1;
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_terminal_first_shrinks_columns_and_then_drops_them() {
        let mut table = Table::new([
            Column::text("id"),
            Column::number("n").expendable(0),
            Column::text("title").shrinks_to(6),
        ]);
        table.row(["abcd", "123", "a long title"].map(|text| (Style::new(), text.into())));
        assert_eq!(table.layout(80), [(0, 4), (1, 3), (2, 12)]);
        assert_eq!(table.layout(19), [(0, 4), (1, 3), (2, 8)]);
        assert_eq!(table.layout(16), [(0, 4), (2, 10)]);
    }
}
