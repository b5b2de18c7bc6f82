//! Which record each of the provider's writes is for.

use std::collections::HashMap;

use super::payouts::ProviderWrite;
use super::traffic::{Markers, Mention};

/// How a backend's calls to the provider show which record they are for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link {
    /// The weakest mention that the plain creates' calls all had.
    pub mention: Mention,
    /// A field that held the record's id in each plain create. A short id may be another table's that happens to
    /// be equal, so the field is weaker evidence than a mention.
    reference: Option<String>,
}

/// A plain create: its record's number and id, and the provider's writes that followed it.
pub struct PlainPayment<'a> {
    pub record: usize,
    pub id: Option<&'a str>,
    pub writes: Vec<&'a ProviderWrite>,
}

impl Link {
    pub fn learn(payments: &[PlainPayment], markers: &Markers) -> Self {
        let mentions = payments.iter().flat_map(|payment| {
            payment.writes.iter().map(|write| markers.mention(write.text.as_bytes(), payment.record))
        });
        let holds_id = |payment: &PlainPayment, name: &str| {
            let mut values = payment.writes.iter().filter_map(|write| write.field(name));
            payment.id.is_some_and(|id| values.any(|value| value.ends_with(id)))
        };
        let first = payments.iter().take(1).flat_map(|payment| &payment.writes);
        let mut names = first.flat_map(|write| &write.fields).map(|(name, _)| name);
        let reference = names.find(|name| payments.iter().all(|payment| holds_id(payment, name))).cloned();
        Self { mention: mentions.min().unwrap_or_default(), reference }
    }

    /// Whether every call names its record, so that several records can be waited for at once.
    pub fn names_record(&self) -> bool {
        self.mention >= Mention::Id
    }

    /// Whether only its time ties a call under a new provider key to a record.
    pub fn is_by_time(&self) -> bool {
        !self.names_record() && self.reference.is_none()
    }

    /// The record that each write is for. `turn` says which record was being worked on at a given time.
    pub fn attribute(
        &self,
        writes: &[ProviderWrite],
        markers: &Markers,
        turn: impl Fn(u64) -> Option<usize>,
    ) -> Vec<Option<usize>> {
        let mut by_key = HashMap::new();
        let mut by_reference = HashMap::new();
        let mut owners = Vec::new();
        for write in writes {
            let reference = self.reference.as_deref().and_then(|name| write.field(name));
            let named = write.named_record(markers);
            let as_before = reference
                .and_then(|value| by_reference.get(value))
                .or(write.key.as_ref().and_then(|key| by_key.get(key)));
            let owner = match (named, as_before) {
                (Some(record), _) => Some(record),
                (None, Some(owner)) => *owner,
                // It would name one of our keys if it were ours.
                (None, None) if self.mention == Mention::Key => None,
                (None, None) => {
                    // A payment that was left as failed may be made after all, in a later trial's turn.
                    let current = turn(write.at_us);
                    let unpaid = reference
                        .and_then(|value| markers.record_ending(value))
                        .filter(|record| Some(*record) < current && !owners.contains(&Some(*record)));
                    unpaid.or(current)
                }
            };
            by_key.extend(write.key.as_ref().map(|key| (key, owner)));
            by_reference.extend(reference.map(|value| (value, owner)));
            owners.push(owner);
        }
        owners
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::payouts::tests::payout;

    fn link(writes: &[ProviderWrite], ids: [&str; 2], markers: &Markers) -> Link {
        let payment =
            |record: usize| PlainPayment { record, id: Some(ids[record]), writes: vec![&writes[record]] };
        Link::learn(&[payment(0), payment(1)], markers)
    }

    #[test]
    fn a_late_call_goes_to_the_record_that_it_names_and_a_strangers_to_none() {
        let mut markers = Markers::default();
        markers.add(0, "key-0000", Mention::Key);
        markers.add(1, "key-1111", Mention::Key);
        let writes = [
            payout(0, "a", "key-0000"),
            payout(1, "b", "key-1111"),
            payout(1, "c", "key-0000"),
            payout(1, "d", "x"),
        ];
        let link = link(&writes, ["1", "2"], &markers);
        assert!(link.names_record());
        assert_eq!(
            link.attribute(&writes, &markers, |at| Some(at as usize)),
            [Some(0), Some(1), Some(0), None]
        );
    }

    #[test]
    fn with_short_ids_a_call_goes_by_its_time_unless_its_reference_has_been_seen() {
        let writes = [payout(0, "a", "11"), payout(1, "b", "12"), payout(2, "c", "11"), payout(2, "d", "13")];
        let markers = Markers::default();
        let link = link(&writes, ["11", "12"], &markers);
        assert!(!link.names_record());
        assert_eq!(
            link.attribute(&writes, &markers, |at| Some(at as usize)),
            [Some(0), Some(1), Some(0), Some(2)]
        );
    }

    #[test]
    fn a_late_first_payout_goes_to_the_unpaid_record_whose_short_id_it_holds() {
        let mut markers = Markers::default();
        markers.add(2, "13", Mention::Id);
        markers.add(4, "113", Mention::Id);
        let writes =
            [payout(0, "a", "11"), payout(1, "b", "12"), payout(3, "c", "113"), payout(3, "d", "13")];
        let owners =
            link(&writes, ["11", "12"], &markers).attribute(&writes, &markers, |at| Some(at as usize));
        assert_eq!(owners[2..], [Some(3), Some(2)]);
    }
}
