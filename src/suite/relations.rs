//! How a suite's resources stand to each other.

use super::{Resource, Suite};
use crate::model::{Tenant, Topic};

impl Suite {
    /// The resources that must exist before `resource` can be made, in the suite's order.
    pub fn needs<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = &'a Resource> + Clone {
        resource.needs.iter().map(|name| &self.resources[name])
    }

    /// The resources of which each create of `resource` takes a new one.
    pub fn inputs<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = &'a Resource> + Clone {
        self.needs(resource).filter(|needed| needed.single_use)
    }

    /// Whether `needed` is an account that can be made for one record of `resource` alone, and deactivated after.
    pub fn is_own_account(&self, resource: &Resource, needed: &Resource) -> bool {
        let is_payers = resource
            .witness
            .owner
            .as_ref()
            .is_some_and(|owner| needed.needs.contains(owner) || *owner == needed.name);
        needed.deactivate.is_some()
            && !needed.single_use
            && !is_payers
            && self.given(Tenant::Own, needed).is_none()
    }

    /// Another write that takes its key in the same way. An action has one already: itself, on another record.
    pub fn other_operation(&self, resource: &Resource) -> Option<&Resource> {
        let key = resource.key.as_ref().filter(|_| !resource.is_action && !resource.has_key_in_path())?;
        self.resources.values().find(|other| {
            let is_alike =
                other.key.as_ref().is_some_and(|its| (its.place, &its.name) == (key.place, &key.name));
            is_alike
                && other.name != resource.name
                && other.promises(Topic::Replay)
                && other.needs.is_empty()
                && self.require_vars([&*other.name]).is_ok()
        })
    }
}
