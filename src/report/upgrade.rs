//! Brings a report of format 1 to the present format. Its verdicts stay as they were stated.

use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::{Counted, FORMAT, Kind};

/// What format 1 counted around one case.
#[derive(Deserialize)]
struct Witness {
    shared: bool,
    total: Option<Reading<Total>>,
    list: Option<Reading<Listing>>,
    bystander: Option<Decimal>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Reading<T> {
    Seen(T),
    Blind(String),
}

#[derive(Deserialize)]
struct Total {
    before: Decimal,
    after: Decimal,
}

#[derive(Deserialize)]
struct Listing {
    before: usize,
    added: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    ours: bool,
}

/// Anything that is not as format 1 had it is left for the reader of the present format to name.
pub fn from_format_1(report: &mut Value) -> anyhow::Result<()> {
    report["format"] = FORMAT.into();
    if let Some(run) = report.get_mut("run").filter(|run| run.is_object()) {
        run["upgraded_from"] = 1.into();
    }
    for case in items(report, "cases").filter(|case| case.is_object()) {
        if let Some(witness) = case.pointer_mut("/history/witness").map(Value::take).filter(Value::is_object)
        {
            case["counted"] = json!(counted(serde_json::from_value(witness)?));
        }
        for breach in items(case, "breaches").filter(|breach| breach.is_object()) {
            breach["kind"] = json!(kind(breach));
        }
        let exchanges = case.get_mut("history").into_iter().flat_map(|history| items(history, "exchanges"));
        for purpose in
            exchanges.filter_map(|exchange| exchange.get_mut("purpose")).filter(|it| it["lapsed"] == true)
        {
            purpose["inputs_expire_us"] = 0.into();
        }
    }
    Ok(())
}

fn items<'a>(object: &'a mut Value, name: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.get_mut(name).and_then(Value::as_array_mut).into_iter().flatten()
}

fn counted(witness: Witness) -> Vec<Counted> {
    let shared = if witness.shared { "; others may add to it" } else { "" };
    let money = |what: &str, before: Decimal, after: Decimal| Counted {
        what: what.to_owned(),
        readings: Some([before.to_string(), after.to_string()]),
        change: format!("{:+}{shared}", after.saturating_sub(before)),
    };
    let unread = |what: &str, why: String| Counted {
        what: what.to_owned(),
        readings: None,
        change: format!("could not be read: {why}"),
    };
    let total = witness.total.map(|total| match total {
        Reading::Seen(total) => money("money paid", total.before, total.after),
        Reading::Blind(why) => unread("money paid", why),
    });
    let list = witness.list.map(|list| match list {
        Reading::Seen(Listing { before, added }) => Counted {
            what: "records listed".to_owned(),
            readings: Some([before.to_string(), before.saturating_add(added.len()).to_string()]),
            change: format!(
                "+{}, of which {} from this case",
                added.len(),
                added.iter().filter(|row| row.ours).count()
            ),
        },
        Reading::Blind(why) => unread("records listed", why),
    });
    let other_payer =
        witness.bystander.map(|paid| money("money paid by the payer named in a retry", Decimal::ZERO, paid));
    [total, list, other_payer].into_iter().flatten().collect()
}

/// Format 1 had no kinds. Its fixed wording shows the two that a baseline must never cover by accident.
fn kind(breach: &Value) -> Kind {
    let [expected, actual, likely] =
        ["expected", "actual", "likely"].map(|field| breach[field].as_str().unwrap_or_default());
    let id_in = |text: &str| Some(text.rsplit_once(" with id ")?.1.split(',').next()?.to_owned());
    if (actual.starts_with("the total moved by") && !likely.contains("never starts"))
        || actual.starts_with("that payer's total")
    {
        Kind::SecondPayout
    } else if actual.contains("with an id that no answer gave")
        || id_in(expected).zip(id_in(actual)).is_some_and(|(first, second)| first != second)
    {
        Kind::SecondRecord
    } else {
        Kind::Unstated
    }
}
