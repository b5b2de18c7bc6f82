//! What in a suite decides how strict a run is, although no case's terms hold it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::listed;
use crate::suite::{Paths, Resource, Suite};

#[derive(Default, Serialize, Deserialize)]
pub struct Strictness {
    ignored_header: Option<String>,
    resources: IndexMap<String, ResourceStrictness>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ResourceStrictness {
    key_place: String,
    key_name: String,
    /// The last names in the paths, since a server may wrap its records in another way.
    state: Vec<String>,
    ignored: Vec<String>,
    void_when: Vec<String>,
    related_reads: usize,
    single_use_inputs: usize,
    has_issue_time: bool,
}

impl Strictness {
    pub fn of(suite: &Suite) -> Self {
        let resources =
            suite.resources.values().map(|it| (it.name.to_string(), ResourceStrictness::of(suite, it)));
        Self { ignored_header: suite.ignored_header.clone(), resources: resources.collect() }
    }

    /// How the keys differ from those of `reference`. Nothing else matters to a client's run.
    pub fn other_keys(&self, reference: &Suite) -> Vec<String> {
        // A suite for any API leaves the name to whoever runs it.
        let is_name_free = reference.vars.contains_key("key_name");
        let differences = self.beside(reference).filter_map(|(name, ours, theirs)| {
            let is_same_name = is_name_free || ours.key_name.eq_ignore_ascii_case(&theirs.key_name);
            let is_same = theirs.key_place.is_empty() || (ours.key_place == theirs.key_place && is_same_name);
            (!is_same).then(|| format!("the key of the {name} is {}, not {}", ours.key(), theirs.key()))
        });
        differences.collect()
    }

    /// How a server's run under these terms checks less than one under `reference`.
    pub fn weakenings(&self, reference: &Suite) -> Vec<String> {
        let mut found = self.other_keys(reference);
        if let Some(header) = &reference.ignored_header
            && !self.ignored_header.as_ref().is_some_and(|ours| ours.eq_ignore_ascii_case(header))
        {
            found.push(format!("the header that must be ignored is not {header}"));
        }
        for (name, ours, theirs) in self.beside(reference) {
            let beyond = |some: &[String], others: &[String], what: &str| {
                listed(&format!("{name}: {what}"), some.iter().filter(|it| !others.contains(it)))
            };
            let when = |is_weaker: bool, what: &str| is_weaker.then(|| format!("{name}: {what}"));
            let differences = [
                beyond(&theirs.state, &ours.state, "fields that a replay must keep are left out"),
                beyond(&ours.ignored, &theirs.ignored, "more fields may differ in a replay"),
                beyond(&ours.void_when, &theirs.void_when, "more statuses count as not paid"),
                when(ours.related_reads < theirs.related_reads, "fewer reads are checked"),
                when(ours.single_use_inputs < theirs.single_use_inputs, "a single-use input is left out"),
                when(theirs.has_issue_time && !ours.has_issue_time, "`issued` is left out"),
            ];
            found.extend(differences.into_iter().flatten());
        }
        found
    }

    /// Each resource that both have: its name, the signer's terms for it, and the reference's.
    fn beside<'a>(
        &'a self,
        reference: &'a Suite,
    ) -> impl Iterator<Item = (&'a str, &'a ResourceStrictness, ResourceStrictness)> {
        reference.resources.values().filter_map(|resource| {
            Some((
                &*resource.name,
                self.resources.get(&*resource.name)?,
                ResourceStrictness::of(reference, resource),
            ))
        })
    }
}

impl ResourceStrictness {
    fn of(suite: &Suite, resource: &Resource) -> Self {
        let last_names = |paths: &Paths| {
            paths.iter().map(|path| path.text.rsplit('.').next().unwrap_or_default().to_owned()).collect()
        };
        let key = resource.key.as_ref();
        Self {
            key_place: key.map(|key| format!("{:?}", key.place).to_lowercase()).unwrap_or_default(),
            key_name: key.map(|key| key.name.clone()).unwrap_or_default(),
            state: last_names(&resource.state),
            ignored: last_names(&resource.ignore),
            void_when: resource
                .money
                .iter()
                .flat_map(|it| &it.void_when)
                .map(|it| it.to_lowercase())
                .collect(),
            related_reads: resource.related_reads.len(),
            single_use_inputs: suite.needs(resource).filter(|needed| needed.single_use).count(),
            has_issue_time: !resource.issued.is_empty(),
        }
    }

    fn key(&self) -> String {
        if self.key_place.is_empty() {
            "left out".to_owned()
        } else {
            format!("`{}` in the {}", self.key_name, self.key_place)
        }
    }
}
