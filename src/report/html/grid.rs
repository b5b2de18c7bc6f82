//! The clause-by-resource grid. Each cell links to the case that weighs most in it.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::report::Overview;
use crate::report::coverage::{Clause, Mark};

/// More columns do not fit a page, so each clause then lists its own resources.
const COLUMNS: usize = 10;

/// Resources listed for a clause in that case, the worst first.
const LISTED: usize = 12;

#[derive(Serialize)]
pub struct Grid<'a> {
    /// Empty when there are too many.
    columns: Vec<&'a str>,
    rows: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    id: &'a str,
    requirement: &'a str,
    mark: Mark,
    standing: &'static str,
    detail: &'a str,
    cells: Vec<Option<Cell<'a>>>,
    unlisted: usize,
}

#[derive(Clone, Copy, Serialize)]
struct Cell<'a> {
    resource: &'a str,
    mark: Mark,
    case: usize,
}

pub fn grid<'a>(overview: &'a Overview) -> Grid<'a> {
    let cases = &overview.report.cases;
    let resources: IndexSet<_> = cases.iter().map(|case| case.resource.as_str()).collect();
    let columns = if resources.len() <= COLUMNS { Vec::from_iter(resources) } else { Vec::new() };
    let row = |clause: &'a Clause| {
        let mut heaviest = IndexMap::<&str, Cell>::new();
        for &(case, mark) in &clause.cases {
            let cell = Cell { resource: &cases[case].resource, mark, case };
            let held = heaviest.entry(cell.resource).or_insert(cell);
            if mark > held.mark {
                *held = cell;
            }
        }
        let cells: Vec<_> = if columns.is_empty() {
            heaviest.sort_by(|_, one, _, other| other.mark.cmp(&one.mark));
            heaviest.values().take(LISTED).copied().map(Some).collect()
        } else {
            columns.iter().map(|resource| heaviest.get(resource).copied()).collect()
        };
        Row {
            id: clause.id,
            requirement: clause.requirement,
            mark: clause.mark,
            standing: clause.standing(),
            detail: &clause.detail,
            unlisted: heaviest.len().saturating_sub(cells.len()),
            cells,
        }
    };
    let rows = overview.clauses_worst_first().into_iter().map(row).collect();
    Grid { columns, rows }
}
