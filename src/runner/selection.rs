//! Which cases the user's filters and `--skip` choose.

use anyhow::bail;

use crate::model::Profile;
use crate::rules::failures::Reach;
use crate::rules::{RULES, Subject};
use crate::suite::document::suggestion;
use crate::suite::{Resource, Suite};

/// Selects cases by name, as libtest does.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub filters: Vec<String>,
    pub skips: Vec<String>,
    pub exact: bool,
}

impl Selection {
    pub fn selects(&self, name: &str) -> bool {
        let matches = |pattern: &String| self.matches(pattern, name);
        (self.filters.is_empty() || self.filters.iter().any(matches)) && !self.skips.iter().any(matches)
    }

    /// A filter that matches none of the names. One misspelt among several would shrink a gate without a sign.
    pub fn idle_filter<'a>(&self, names: impl Iterator<Item = &'a str> + Clone) -> Option<&String> {
        self.filters.iter().find(|filter| !names.clone().any(|name| self.matches(filter, name)))
    }

    /// Refuses a `--skip` that matches none of the names. Misspelt, it would run what was meant to be left out.
    pub fn check_skips(&self, names: &[String]) -> anyhow::Result<()> {
        for skip in &self.skips {
            if !names.iter().any(|name| self.matches(skip, name)) {
                let hint = suggestion(skip, names.iter().flat_map(|name| endings(name)));
                bail!("--skip `{skip}` matches no case of any profile{hint}");
            }
        }
        Ok(())
    }

    pub(super) fn matches(&self, pattern: &str, name: &str) -> bool {
        if self.exact { name == pattern } else { name.contains(pattern) }
    }

    pub fn as_typed(&self) -> Vec<String> {
        self.filters.iter().cloned().chain(self.skips.iter().map(|skip| format!("--skip {skip}"))).collect()
    }
}

/// `a::b::c`, `b::c` and `c`.
fn endings(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |rest| Some(rest.split_once("::")?.1))
}

/// The cases that the suite has in any profile and with any flags, since one settings file serves all those runs.
pub fn possible_cases(suite: &Suite) -> Vec<String> {
    let mut names = Vec::new();
    for resource in suite.resources.values() {
        for rule in RULES {
            if subjects(suite, resource).any(|subject| (rule.plan)(&subject).is_some()) {
                names.push(format!("{}::{}::{}", suite.name, resource.name, rule.id));
            }
        }
    }
    names
}

fn subjects<'a>(suite: &'a Suite, resource: &'a Resource) -> impl Iterator<Item = Subject<'a>> {
    let subject = move |profile, can_count| Subject {
        suite,
        resource,
        profile,
        race_width: None,
        race_rounds: None,
        seed: 0,
        can_count,
        cleans_up: true,
        reach: Reach { can_kill: true, has_relays: true },
    };
    [Profile::Smoke, Profile::Standard, Profile::Thorough]
        .into_iter()
        .flat_map(move |profile| [subject(profile, true), subject(profile, false)])
}
