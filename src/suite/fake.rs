//! Generated data. The seed decides all of it, except what identifies a person: that is fresh in every run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use minijinja::value::{Object, Value};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::id_numbers::{cedula, clabe, consonants, cpf, curp};
use crate::model::{Generated, Origin};

const WOMEN: [&str; 8] = ["Inês", "María José", "Conceição", "Lucía", "Nora", "Helena", "Begoña", "Letícia"];
const MEN: [&str; 8] = ["João", "Andrés", "Sebastião", "Íñigo", "Tomás", "Caio", "Raúl", "Walter"];
const SURNAMES: [&str; 8] =
    ["Gonçalves", "Muñoz", "Araújo", "Peña", "Prado", "Guimarães", "Ibáñez", "Whitfield"];
const OCCUPATIONS: [&str; 6] = ["Accountant", "Nurse", "Electrician", "Teacher", "Cook", "Engineer"];

/// Without 415, which is part of a number that the vendor's test environment rejects.
const AREA_CODES: [u64; 32] = [
    202, 206, 209, 212, 213, 214, 303, 305, 310, 312, 323, 404, 407, 408, 503, 510, 512, 562, 602, 617, 619,
    626, 702, 713, 714, 718, 786, 805, 818, 909, 916, 949,
];

/// No round cents: a payment equal to a fee would make two payouts look like one payout and its fee.
const CENTS: [u8; 35] = [
    1, 2, 3, 4, 6, 7, 8, 11, 12, 13, 14, 16, 17, 18, 21, 22, 23, 24, 26, 27, 28, 31, 32, 33, 34, 36, 37, 38,
    41, 42, 43, 44, 46, 47, 48,
];

/// Hands out the data of one run.
#[derive(Debug)]
pub struct Faker {
    /// Letters that only this run's records carry.
    pub tag: Arc<str>,
    /// Starts at random, so that runs do not meet; counts up, so that records of one run never do.
    next_identity: AtomicU64,
    smallest_amount: Decimal,
}

/// The data for one request body.
#[derive(Clone, Debug)]
pub struct Fake {
    tag: Arc<str>,
    identity: u64,
    uuid: Uuid,
    choices: [u16; 5],
    amount: Decimal,
}

/// A seed of its own for each part of a run, so that no part's data depends on which others run.
pub fn seed_of(seed: u64, part: &str) -> u64 {
    let digest = Sha256::new().chain_update(seed.to_le_bytes()).chain_update(part).finalize();
    u64::from_le_bytes(digest[..8].try_into().expect("a digest is longer than eight bytes"))
}

/// From the thread's generator, which saves a system call for each key.
pub fn new_uuid() -> Uuid {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid()
}

impl Faker {
    pub fn new(smallest_amount: Decimal) -> Self {
        let tag = format!("rs{}", consonants(rand::random(), 7)).into();
        Self { tag, next_identity: AtomicU64::new(rand::random::<u64>() >> 8), smallest_amount }
    }

    /// The `turn`th body of the part with this seed. Up to 35 turns in a row differ in amount.
    pub fn fake(&self, seed: u64, turn: u64) -> Fake {
        let cents = CENTS[(seed % 35 + turn * 11) as usize % CENTS.len()];
        Fake {
            choices: ChaCha8Rng::seed_from_u64(seed.wrapping_add(turn)).random(),
            amount: self.smallest_amount + Decimal::new(cents.into(), 2),
            ..self.largest()
        }
    }

    /// Data with the largest amount that `fake` gives.
    pub fn largest(&self) -> Fake {
        Fake {
            tag: self.tag.clone(),
            identity: self.next_identity.fetch_add(1, Ordering::Relaxed),
            uuid: new_uuid(),
            choices: [0; 5],
            amount: self.largest_amount(),
        }
    }

    pub(super) fn largest_amount(&self) -> Decimal {
        self.smallest_amount + Decimal::new(CENTS[CENTS.len() - 1].into(), 2)
    }
}

impl Fake {
    pub const FIELDS: [&str; 18] = [
        "first_name",
        "last_name",
        "email",
        "us_phone",
        "br_phone",
        "mx_phone",
        "co_phone",
        "cpf",
        "curp",
        "cedula",
        "clabe",
        "birth_date",
        "gender",
        "occupation",
        "account_number",
        "amount",
        "uuid",
        "tag",
    ];

    /// The values that a server may refuse to see twice.
    pub fn unique_values(self: &Arc<Self>) -> Vec<Generated> {
        let fields = [
            ("uuid", Origin::Uuid),
            ("us_phone", Origin::Digits),
            ("br_phone", Origin::Digits),
            ("mx_phone", Origin::Digits),
            ("co_phone", Origin::Digits),
            ("cedula", Origin::Digits),
            ("cpf", Origin::Cpf),
        ];
        let values = fields.into_iter().filter_map(|(name, origin)| {
            Some(Generated::new(origin, self.get_value(&name.into())?.as_str()?))
        });
        // Without the "rs" in front, which a surname writes with a capital.
        values.chain([Generated::new(Origin::Letters, &self.mark()[2..])]).collect()
    }

    /// Of fixed length, so that a search for one record's mark finds no other's.
    fn mark(&self) -> String {
        format!("{}{}", self.tag, consonants(self.identity, 4))
    }

    fn birth_date(&self) -> String {
        let day = self.choices[3];
        format!("{}-{:02}-{:02}", 1960 + day % 40, 1 + day / 40 % 12, 1 + day / 480 % 28)
    }

    fn pick(&self, choice: usize, list: &[&'static str]) -> &'static str {
        list[usize::from(self.choices[choice]) % list.len()]
    }
}

impl Object for Fake {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let is_woman = self.choices[0].is_multiple_of(2);
        let identity = self.identity;
        Some(match key.as_str()? {
            "first_name" => self.pick(1, if is_woman { &WOMEN } else { &MEN }).into(),
            "last_name" => format!("{} R{}", self.pick(2, &SURNAMES), &self.mark()[1..]).into(),
            "email" => format!("retrysafe.{}@example.com", self.mark()).into(),
            // The 555 exchange is set aside for fiction and directories.
            "us_phone" => {
                format!("+1{}555{:04}", AREA_CODES[(identity / 10_000 % 32) as usize], identity % 10_000)
                    .into()
            }
            "br_phone" => format!("+55119{}", 60_000_000 + identity % 40_000_000).into(),
            "mx_phone" => format!("+5255{}", 20_000_000 + identity % 40_000_000).into(),
            "co_phone" => format!("+57300{}", 2_000_000 + identity % 7_000_000).into(),
            "cpf" => cpf(identity).into(),
            "curp" => curp(identity, &self.birth_date(), is_woman).into(),
            "cedula" => cedula(identity).into(),
            "clabe" => clabe(identity).into(),
            "birth_date" => self.birth_date().into(),
            "gender" => if is_woman { "Female" } else { "Male" }.into(),
            "occupation" => self.pick(4, &OCCUPATIONS).into(),
            "account_number" => (10_000_000 + identity % 90_000_000).to_string().into(),
            "amount" => self.amount.to_f64()?.into(),
            "uuid" => self.uuid.to_string().into(),
            "tag" => self.tag.clone().into(),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn field(fake: Fake, name: &str) -> String {
        Arc::new(fake).get_value(&name.into()).unwrap().to_string()
    }

    #[test]
    fn the_seed_repeats_everything_but_identity() {
        let (first, second) = (Faker::new(Decimal::ONE), Faker::new(Decimal::ONE));
        let repeats = |name: &&str| field(first.fake(7, 3), name) == field(second.fake(7, 3), name);
        let repeated: Vec<_> = Fake::FIELDS.into_iter().filter(repeats).collect();
        assert_eq!(repeated, ["first_name", "birth_date", "gender", "occupation", "amount"]);
    }

    #[test]
    fn records_of_one_run_never_share_an_identity() {
        let faker = Faker::new(Decimal::ONE);
        for name in
            "last_name email us_phone br_phone mx_phone co_phone curp cedula clabe account_number".split(' ')
        {
            let values: HashSet<_> = (0..2000).map(|_| field(faker.fake(1, 0), name)).collect();
            assert_eq!(values.len(), 2000, "{name}");
        }
    }

    #[test]
    fn amounts_differ_within_a_case() {
        let faker = Faker::new(Decimal::ONE);
        let amounts: HashSet<_> = (0..35).map(|turn| faker.fake(u64::MAX, turn).amount).collect();
        assert_eq!(amounts.len(), 35);
        assert_eq!(amounts.into_iter().max(), Some(faker.largest().amount));
    }
}
