//! `junit.xml`, in the dialect that the strictest consumer, Jenkins's xUnit plugin, accepts.

use std::io::{self, Write};

use indexmap::IndexMap;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::coverage::Mark;
use super::explain::{explain, in_brief};
use super::lead::Lead;
use super::overview::missing_shards;
use super::text::{line, printable};
use super::{Overview, baseline, curl, effects};
use crate::model::{CaseReport, Report};

/// GitLab drops a file of 30 MB. Once explanations have used this much, cases keep only their message.
const DETAIL_BYTES: usize = 4 << 20;

/// With that, 10,000 failures stay under a third of GitLab's limit.
const MESSAGE_CHARACTERS: usize = 300;

type Xml<'a> = Writer<&'a mut dyn Write>;

struct Test<'a> {
    name: String,
    milliseconds: u64,
    /// A pass has none.
    outcome: Option<Outcome>,
    case: Option<&'a CaseReport>,
}

/// The element that says how a test ended.
struct Outcome {
    tag: &'static str,
    kind: String,
    message: String,
}

pub fn write(overview: &Overview, out: &mut dyn Write) -> io::Result<()> {
    let report = overview.report;
    let mut suites = IndexMap::<String, Vec<Test>>::new();
    for case in &report.cases {
        suites.entry(format!("{}::{}", report.run.suite, case.resource)).or_default().push(Test::of(case));
    }
    if let Some(test) = Test::of_unfinished_run(overview) {
        suites.entry(format!("{}::run", report.run.suite)).or_default().push(test);
    }
    let mut facts = overview.facts();
    facts.extend(effects::window(report).map(|window| ("watch", window)));
    facts.extend(overview.untested().into_iter().map(|line| ("untested", line.to_owned())));
    let mut budget = DETAIL_BYTES;
    let mut xml = Writer::new_with_indent(out, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let mut root = totals("retrysafe", suites.values().flatten());
    root.push(("time", seconds(report.run.duration_ms)));
    element(&mut xml, "testsuites", &root).write_inner_content(|xml| {
        for (place, (name, tests)) in suites.iter().enumerate() {
            let mut attributes = totals(name, tests.iter());
            attributes.extend([
                ("skipped", ended_as("skipped", tests.iter())),
                ("time", seconds(tests.iter().fold(0, |sum, test| test.milliseconds.saturating_add(sum)))),
                ("timestamp", report.run.started.strftime("%Y-%m-%dT%H:%M:%S").to_string()),
            ]);
            element(xml, "testsuite", &attributes).write_inner_content(|xml| {
                if place == 0 {
                    properties(xml, &facts)?;
                }
                tests.iter().try_for_each(|test| test.write(xml, name, report, &mut budget))
            })?;
        }
        Ok(())
    })?;
    writeln!(xml.get_mut())
}

impl<'a> Test<'a> {
    fn of(case: &'a CaseReport) -> Self {
        let reason = || case.judgement.reason.clone().unwrap_or_default();
        let outcome = match Mark::of(case) {
            Mark::Fail => {
                let described = |lead: Lead| {
                    (lead.worst.clause.clone(), format!("{}. {}", lead.headline, in_brief(lead.worst)))
                };
                let (clause, message) = Lead::of(case).map(described).unwrap_or_default();
                Outcome::of("failure", &clause, message)
            }
            Mark::Known => {
                let entry = baseline::standing(case).unwrap_or_default();
                Outcome::of("skipped", "known-failure", format!("known failure: {entry}"))
            }
            Mark::Inconclusive => Outcome::of("error", "inconclusive", reason()),
            Mark::Skipped => Outcome::of("skipped", "skipped", reason()),
            Mark::Pass | Mark::Silent => None,
        };
        Self { name: case.name.clone(), milliseconds: case.duration_ms, outcome, case: Some(case) }
    }

    /// Stands for the cases that a lost shard or an early end left out, so that the file does not look green.
    fn of_unfinished_run(overview: &Overview) -> Option<Self> {
        let run = &overview.report.run;
        let halted = run.halted.clone().filter(|_| overview.inconclusive.is_empty());
        let outcome = Outcome::of("error", "inconclusive", missing_shards(overview.report).or(halted)?);
        Some(Self { name: format!("{}::run::complete", run.suite), milliseconds: 0, outcome, case: None })
    }

    fn write(&self, xml: &mut Xml, suite: &str, report: &Report, budget: &mut usize) -> io::Result<()> {
        let attributes = [
            ("name", self.name.clone()),
            ("classname", suite.to_owned()),
            ("time", seconds(self.milliseconds)),
        ];
        let test = element(xml, "testcase", &attributes);
        // A pass has nothing to explain, unless it has a note or a baseline entry.
        let has_news = |case: &CaseReport| !case.judgement.notes.is_empty() || case.baseline.is_some();
        let detail = match (self.case, &self.outcome) {
            (Some(case), outcome) if outcome.is_some() || has_news(case) => detail(case, report, budget),
            (None, Some(outcome)) => outcome.message.clone(),
            _ => return test.write_empty().map(drop),
        };
        let inner = test.write_inner_content(|xml| {
            let inner = match &self.outcome {
                Some(Outcome { tag, kind, message }) => {
                    element(xml, tag, &[("type", kind.clone()), ("message", message.clone())])
                }
                None => xml.create_element("system-out"),
            };
            inner.write_text_content(BytesText::new(&printable(&detail))).map(drop)
        });
        inner.map(drop)
    }
}

impl Outcome {
    fn of(tag: &'static str, kind: &str, message: String) -> Option<Self> {
        Some(Self { tag, kind: kind.to_owned(), message })
    }
}

fn detail(case: &CaseReport, report: &Report, budget: &mut usize) -> String {
    if *budget == 0 {
        return "See report.json.".to_owned();
    }
    let mut text = explain(case, &report.clauses);
    text.extend(
        curl::script(case, &report.run).map(|script| format!("\nTo see it without retrysafe:\n\n{script}")),
    );
    *budget = budget.saturating_sub(quick_xml::escape::escape(&text).len());
    text
}

fn properties(xml: &mut Xml, facts: &[(&str, String)]) -> io::Result<()> {
    let properties = xml.create_element("properties").write_inner_content(|xml| {
        facts.iter().try_for_each(|(name, value)| {
            element(xml, "property", &[("name", (*name).to_owned()), ("value", value.clone())])
                .write_empty()
                .map(drop)
        })
    });
    properties.map(drop)
}

fn element<'x, 'w>(
    xml: &'x mut Xml<'w>,
    tag: &'static str,
    attributes: &[(&str, String)],
) -> quick_xml::writer::ElementWriter<'x, &'w mut dyn Write> {
    attributes.iter().fold(xml.create_element(tag), |element, (name, value)| {
        element.with_attribute((*name, line(value, MESSAGE_CHARACTERS).as_str()))
    })
}

fn totals<'t>(name: &str, tests: impl Iterator<Item = &'t Test<'t>> + Clone) -> Vec<(&'static str, String)> {
    vec![
        ("name", name.to_owned()),
        ("tests", tests.clone().count().to_string()),
        ("failures", ended_as("failure", tests.clone())),
        ("errors", ended_as("error", tests)),
    ]
}

fn ended_as<'t>(tag: &str, tests: impl Iterator<Item = &'t Test<'t>>) -> String {
    tests.filter(|test| test.outcome.as_ref().is_some_and(|outcome| outcome.tag == tag)).count().to_string()
}

fn seconds(milliseconds: u64) -> String {
    format!("{}.{:03}", milliseconds / 1_000, milliseconds % 1_000)
}
