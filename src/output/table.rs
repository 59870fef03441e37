//! Lays out rows for people, within a width if one is given.
//!
//! A table that is too wide first folds its headings and its text, then cuts text, and last leaves out columns from
//! the right. A footer says what is missing.

use std::io::Write;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::cells::Column;
use crate::Result;

/// A bar and two spaces.
const BORDER_WIDTH: usize = 3;
/// Text is not folded narrower than this to make room for another column.
const MIN_TEXT_WIDTH: usize = 22;
/// A cell that had to be folded shows no more lines than this.
const MAX_LINES: usize = 3;
const ELLIPSIS: char = '…';
/// The footer names so many of the columns that were left out.
const MAX_NAMED: usize = 12;

pub(super) fn write_table(out: &mut impl Write, columns: &[Column], width: Option<usize>) -> Result<()> {
    let widths = fitted_widths(columns, width.unwrap_or(usize::MAX));
    let (shown, left_out) = columns.split_at(widths.len());
    let rule: String = widths.iter().map(|width| format!("+{}", "-".repeat(width + 2))).collect();
    writeln!(out, "{rule}+")?;
    let mut is_cut = write_row(out, shown.iter().map(|column| &column.heading), &widths)?;
    writeln!(out, "{rule}+")?;
    for row in 0..shown.first().map_or(0, |column| column.cells.len()) {
        is_cut |= write_row(out, shown.iter().map(|column| &column.cells[row]), &widths)?;
    }
    writeln!(out, "{rule}+")?;
    if is_cut || !left_out.is_empty() {
        write_text(out, &footer(left_out, is_cut), width)?;
    }
    Ok(())
}

/// Each row as a list of its values. `rows_before` have been written already.
pub(super) fn write_vertical(
    out: &mut impl Write,
    columns: &[Column],
    rows_before: usize,
    width: Option<usize>,
) -> Result<()> {
    let name_width = columns.iter().map(|column| column.heading.width()).max().unwrap_or(0);
    let value_width = width.unwrap_or(usize::MAX).saturating_sub(name_width + BORDER_WIDTH).max(MIN_TEXT_WIDTH);
    for row in 0..columns.first().map_or(0, |column| column.cells.len()) {
        writeln!(out, "-- row {} --", rows_before + row + 1)?;
        for column in columns {
            let mut name = column.heading.as_str();
            for line in folded(&column.cells[row], value_width) {
                writeln!(out, "{} | {line}", padded(name, name_width))?;
                name = "";
            }
        }
    }
    Ok(())
}

/// Folds sentences between their words. A command to copy is indented by two spaces, and stays on its line.
pub(super) fn write_text(out: &mut (impl Write + ?Sized), text: &str, width: Option<usize>) -> Result<()> {
    for line in text.split('\n') {
        let words = line.trim_start_matches(' ');
        let indent = &line[..line.len() - words.len()];
        let Some(width) = width.filter(|_| indent.len() != 2) else {
            writeln!(out, "{line}")?;
            continue;
        };
        let layout = textwrap::Options::new(width).break_words(false).initial_indent(indent).subsequent_indent(indent);
        writeln!(out, "{}", textwrap::fill(words, layout.word_splitter(textwrap::WordSplitter::NoHyphenation)))?;
    }
    Ok(())
}

fn footer(left_out: &[Column], is_cut: bool) -> String {
    let mut footer = String::new();
    if !left_out.is_empty() {
        let names: Vec<&str> = left_out.iter().take(MAX_NAMED).map(|column| column.heading.as_str()).collect();
        let more = if left_out.len() > MAX_NAMED { ", …" } else { "" };
        let columns = if left_out.len() == 1 { "column" } else { "columns" };
        footer += &format!("{} more {columns} did not fit: {}{more}. ", left_out.len(), names.join(", "));
    }
    if is_cut {
        footer += &format!("Text is cut at {ELLIPSIS}. ");
    }
    footer + "`--format vertical`, or \\x at the prompt, shows all."
}

/// The widths of the first columns, as many as fit. The first is always there.
fn fitted_widths(columns: &[Column], width: usize) -> Vec<usize> {
    let mut room = width.saturating_sub(1);
    let mut widths = Vec::new();
    for column in columns {
        let needed = narrowest(column) + BORDER_WIDTH;
        if needed > room && !widths.is_empty() {
            break;
        }
        widths.push(narrowest(column));
        room = room.saturating_sub(needed);
    }
    let of_cells: Vec<usize> = columns.iter().map(widest_cell).collect();
    let of_headings: Vec<usize> = columns.iter().map(|column| widest_line(&column.heading)).collect();
    for wanted in [of_headings, of_cells] {
        widen(&mut widths, &wanted, &mut room);
    }
    widths
}

/// Shares out the room, first to the columns that lack least.
fn widen(widths: &mut [usize], wanted: &[usize], room: &mut usize) {
    let mut lacking: Vec<usize> = (0..widths.len()).filter(|&place| wanted[place] > widths[place]).collect();
    lacking.sort_by_key(|&place| wanted[place] - widths[place]);
    for (served, &place) in lacking.iter().enumerate() {
        let given = (wanted[place] - widths[place]).min(*room / (lacking.len() - served));
        widths[place] += given;
        *room -= given;
    }
}

fn narrowest(column: &Column) -> usize {
    let of_cells = if column.is_number { widest_cell(column) } else { widest_cell(column).min(MIN_TEXT_WIDTH) };
    let longest_piece = pieces(&column.heading, 0).map(|piece| piece.trim_end().width()).max().unwrap_or(0);
    let fits = |width: &usize| folded(&column.heading, *width).len() <= MAX_LINES;
    let of_heading = (longest_piece..MIN_TEXT_WIDTH).find(fits).unwrap_or(MIN_TEXT_WIDTH);
    of_cells.max(of_heading)
}

fn widest_cell(column: &Column) -> usize {
    column.cells.iter().map(|cell| widest_line(cell)).max().unwrap_or(0)
}

fn widest_line(text: &str) -> usize {
    text.split('\n').map(UnicodeWidthStr::width).max().unwrap_or(0)
}

/// Says whether a cell was cut.
fn write_row<'a>(out: &mut impl Write, cells: impl Iterator<Item = &'a String>, widths: &[usize]) -> Result<bool> {
    let mut is_cut = false;
    let mut lines_by_cell = Vec::new();
    for (cell, &width) in cells.zip(widths) {
        let mut lines = folded(cell, width);
        if lines.len() > MAX_LINES && widest_line(cell) > width && !cell.contains('\n') {
            lines.truncate(MAX_LINES);
            end_with_ellipsis(&mut lines[MAX_LINES - 1], width);
            is_cut = true;
        }
        lines_by_cell.push(lines);
    }
    for line in 0..lines_by_cell.iter().map(Vec::len).max().unwrap_or(0) {
        for (lines, &width) in lines_by_cell.iter().zip(widths) {
            write!(out, "| {} ", padded(lines.get(line).map_or("", String::as_str), width))?;
        }
        writeln!(out, "|")?;
    }
    Ok(is_cut)
}

fn end_with_ellipsis(line: &mut String, width: usize) {
    while line.width() >= width && line.pop().is_some() {}
    line.push(ELLIPSIS);
}

fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// A line may end after each of these: a word, or if that is wider than `width`, each part of it between underscores.
fn pieces(text: &str, width: usize) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ').flat_map(move |word| {
        let is_too_wide = word.trim_end().width() > width;
        word.split_inclusive(move |letter| is_too_wide && letter == '_')
    })
}

fn folded(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.split('\n') {
        if paragraph.width() <= width {
            lines.push(paragraph.to_owned());
            continue;
        }
        let mut line = String::new();
        for piece in pieces(paragraph, width) {
            if !line.is_empty() && line.width() + piece.trim_end().width() > width {
                lines.push(std::mem::take(&mut line));
            }
            for letter in piece.chars() {
                if letter != ' ' && line.width() + letter.width().unwrap_or(0) > width {
                    lines.push(std::mem::take(&mut line));
                }
                line.push(letter);
            }
        }
        lines.push(line);
    }
    let trimmed = |line: String| if line.width() > width { line.trim_end().to_owned() } else { line };
    lines.into_iter().map(trimmed).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn no_line_is_wider_than_the_terminal(
            texts in prop::collection::vec(("[a-z_]{1,40}", "[a-z 語_\n]{0,90}"), 1..9),
            width in 45..120usize,
        ) {
            let column = |(heading, cell)| Column { heading, cells: vec![cell], is_number: false };
            let columns: Vec<Column> = texts.into_iter().map(column).collect();
            let mut out = Vec::new();
            write_table(&mut out, &columns, Some(width)).unwrap();
            prop_assert!(widest_line(&String::from_utf8(out).unwrap()) <= width);
        }
    }
}
