//! Records that exist already, whose ids the user gives in variables.

use anyhow::bail;

use super::{Resource, Suite};
use crate::model::Tenant;

impl Suite {
    /// The id of the existing record that is used in place of new ones.
    pub fn given(&self, tenant: Tenant, resource: &Resource) -> Option<&str> {
        self.var(tenant, resource.given.as_ref()?)
    }

    /// The id of an existing record that may be deactivated.
    pub fn disposable(&self, resource: &Resource) -> Option<&str> {
        self.var(Tenant::Own, resource.disposable.as_ref()?)
    }

    /// The variables to set before a second tenant can make `resource`. Where the first tenant's needs
    /// had to be given, we take it that the second's cannot be made either.
    pub fn lacking_for_second_tenant(&self, resource: &Resource) -> Vec<String> {
        let is_lacking = |needed: &&Resource| {
            !needed.needs.is_empty()
                && self.given(Tenant::Own, needed).is_some()
                && (!self.has_second_tenant() || self.given(Tenant::Other, needed).is_none())
        };
        let to_give = self
            .needs(resource)
            .filter(is_lacking)
            .flat_map(|needed| self.vars_to_give(Tenant::Other, needed));
        let credentials = if self.has_second_tenant() { Vec::new() } else { self.second_tenant_vars() };
        credentials.into_iter().chain(to_give).collect()
    }

    /// The variables by which a user gives `resource` and what it belongs to, for the ones that can be given.
    pub fn vars_to_give(&self, tenant: Tenant, resource: &Resource) -> Vec<String> {
        let givable = self.needs(resource).chain([resource]).filter_map(|resource| resource.given.as_ref());
        givable.map(|name| self.var_name(tenant, name)).collect()
    }

    /// We cannot guess the owner of a given record, and the one that pays must never be deactivated.
    pub(super) fn check_given(&self) -> anyhow::Result<()> {
        for resource in self.resources.values() {
            if let (Some(paying), Some(disposable)) = (&resource.given, &resource.disposable)
                && let Some(ids) = self.given(Tenant::Own, resource).zip(self.disposable(resource))
                && ids.0.eq_ignore_ascii_case(ids.1)
            {
                bail!("{paying} and {disposable} name the same record, and deactivating it cannot be undone");
            }
            for tenant in self.tenants() {
                let is_disposable = tenant == Tenant::Own && self.disposable(resource).is_some();
                let is_given = self.given(tenant, resource).is_some() || is_disposable;
                if is_given && self.needs(resource).any(|owner| self.given(tenant, owner).is_none()) {
                    let names = self.vars_to_give(tenant, resource).join(" and ");
                    bail!("a given {} needs its owner too: set {names}", resource.name);
                }
            }
        }
        Ok(())
    }
}
