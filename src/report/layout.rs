//! Text laid out for a terminal or a log: labelled fields, aligned columns and colours.
//! Whatever is passed in is treated as untrusted, so every escape code in the result is ours.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

use super::coverage::Mark;
use super::text::{clip, line, printable};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const CHANGED: Style = AnsiColor::Yellow.on_default();

/// Where the text of a field starts.
const MARGIN: usize = 12;

/// A finding is a sentence or two; this leaves room for the tail of a client's output.
const FIELD_CHARACTERS: usize = 4_000;

/// A UUID in quotes, or a long path, fits a cell.
const CELL_CHARACTERS: usize = 160;

pub struct Sheet {
    pub text: String,
    /// Prose is wrapped to a terminal's width. In a log it is not, so that it can be searched.
    width: Option<usize>,
}

pub fn style(mark: Mark) -> Style {
    match mark {
        Mark::Fail => AnsiColor::Red.on_default().bold(),
        Mark::Inconclusive => AnsiColor::Yellow.on_default().bold(),
        Mark::Known => AnsiColor::Magenta.on_default().bold(),
        Mark::Pass => AnsiColor::Green.on_default(),
        Mark::Skipped | Mark::Silent => AnsiColor::Cyan.on_default(),
    }
}

impl Sheet {
    pub fn new(width: Option<usize>) -> Self {
        Self { text: String::new(), width }
    }

    pub fn plain(&self) -> String {
        anstream::adapter::strip_str(&self.text).to_string()
    }

    pub fn gap(&mut self) {
        self.text.push('\n');
    }

    /// A word that stands out, and what it is about.
    pub fn heading(&mut self, style: Style, word: &str, subject: &str) {
        let space = if subject.is_empty() { "" } else { " " };
        let subject = line(subject, FIELD_CHARACTERS);
        let _ = writeln!(self.text, "{style}{word}{style:#}{space}{BOLD}{subject}{BOLD:#}");
    }

    /// The line that says what happened, under a heading.
    pub fn headline(&mut self, text: &str) {
        let _ = writeln!(self.text, "  {BOLD}{}{BOLD:#}", line(text, FIELD_CHARACTERS));
    }

    /// One item a line, placed as a table is.
    pub fn list(&mut self, label: Option<&str>, items: Vec<String>) {
        self.table(label, &Vec::from_iter(items.into_iter().map(|item| vec![(PLAIN, item)])));
    }

    /// Prose after a label. Its own later lines get a bar, so that none can pass for a line of ours.
    pub fn field(&mut self, label: &str, text: &str) {
        let text = clip(text.trim_end(), FIELD_CHARACTERS);
        let mut label = label;
        for (place, paragraph) in printable(&text).lines().enumerate() {
            let bar = if place == 0 { "" } else { "| " };
            let room =
                self.width.map_or(usize::MAX, |width| width.saturating_sub(MARGIN + bar.len()).max(40));
            let whole_words = textwrap::Options::new(room)
                .break_words(false)
                .word_splitter(textwrap::WordSplitter::NoHyphenation);
            for piece in textwrap::wrap(paragraph, whole_words) {
                self.start(std::mem::take(&mut label));
                let _ = writeln!(self.text, "{bar}{piece}");
            }
        }
    }

    /// One line that is never wrapped, so that it can be copied.
    pub fn command(&mut self, label: &str, command: &str) {
        if !command.is_empty() {
            self.start(label);
            let _ = writeln!(self.text, "{}", line(command, FIELD_CHARACTERS));
        }
    }

    /// Aligned columns, after a label or, without one, at the left.
    pub fn table(&mut self, mut label: Option<&str>, rows: &[Vec<(Style, String)>]) {
        let safe = |(style, text): &(Style, String)| (*style, line(text, CELL_CHARACTERS));
        let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(safe).collect()).collect();
        let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &rows {
            // The last cell of a row may run on, so it does not widen its column.
            for (width, (_, text)) in widths.iter_mut().zip(&row[..row.len().saturating_sub(1)]) {
                *width = display_width(text).max(*width);
            }
        }
        for row in &rows {
            match &mut label {
                Some(label) => self.start(std::mem::take(label)),
                None => self.text.push_str("  "),
            }
            let mut padding = 0;
            for ((style, text), width) in row.iter().zip(&widths) {
                let _ = write!(self.text, "{:padding$}{style}{text}{style:#}", "");
                padding = width.saturating_sub(display_width(text)) + 2;
            }
            self.gap();
        }
    }

    fn start(&mut self, label: &str) {
        let _ = write!(self.text, "  {DIM}{label:<0$}{DIM:#}", MARGIN - 2);
    }
}
