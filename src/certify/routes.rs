//! Tells what a client's request is for, from the suite's own paths and bodies.

use std::sync::Arc;

use anyhow::{Context, ensure};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::scenario::section;
use crate::model::{Act, Creation, Request, Role, Tenant};
use crate::suite::{KeyIn, Record, Resource, Suite, Template, text};

/// Stand-ins that survive being filled into a path: for the addressed record's id, and for any other's.
const ID: &str = "~id~";
const ANY: &str = "~any~";

pub struct Routes {
    routes: Vec<Route>,
    /// The JSON pointers at which a payment's body names its single-use inputs.
    inputs: Vec<String>,
    /// The ids of given records that could be deactivated, in lower case.
    protected: Vec<String>,
}

struct Route {
    method: String,
    segments: Vec<String>,
    resource: Arc<str>,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Create(Role),
    Input,
    SetUp,
    Read,
}

/// A request, understood.
pub struct Meaning<'a> {
    pub act: Act,
    /// The resource that it creates or reads.
    pub resource: Option<&'a Resource>,
    pub body: Value,
}

fn segments(path: &str) -> impl Iterator<Item = String> {
    let path = path.split('?').next().unwrap_or_default();
    path.split('/')
        .filter(|part| !part.is_empty())
        .map(|part| percent_decode_str(part).decode_utf8_lossy().into())
}

fn pointer(dotted: &str) -> String {
    dotted.split('.').map(|name| format!("/{}", name.replace('~', "~0").replace('/', "~1"))).collect()
}

impl Routes {
    pub fn new(suite: &Suite) -> anyhow::Result<Self> {
        let certify = section(suite)?;
        let roles = (certify.parties.iter().map(|name| (name, Role::Party)))
            .chain(certify.deprecated.iter().map(|name| (name, Role::AnyParty)))
            .chain([(&certify.payment, Role::Payment)]);
        for (name, _) in roles.clone() {
            let resource = suite.resources.get(name);
            let resource =
                resource.with_context(|| format!("[certify] names `{name}`, which is not a resource"))?;
            ensure!(resource.key.is_some(), "[certify] names `{name}`, which has no `key`");
        }
        let payment = &suite.resources[&certify.payment];

        let mut scope = suite.scope(Tenant::Own).with_id(ID);
        for name in suite.resources.keys() {
            scope.set(name, Arc::new(Record { id: ANY.to_owned(), ..Record::default() }));
        }
        let route = |resource: &Resource, method: &str, path: &Template, kind| {
            let path = [suite.prefix.path(&scope)?, path.path(&scope)?].concat();
            let (method, resource) = (method.to_owned(), resource.name.clone());
            anyhow::Ok(Route { method, segments: segments(&path).collect(), resource, kind })
        };
        let creates = suite.resources.values().map(|resource| {
            let role = roles.clone().find(|(name, _)| **name == resource.name);
            let otherwise = if resource.single_use { Kind::Input } else { Kind::SetUp };
            route(
                resource,
                &resource.method,
                &resource.path,
                role.map_or(otherwise, |(_, role)| Kind::Create(role)),
            )
        });
        let reads = payment
            .read
            .iter()
            .chain(&payment.related_reads)
            .map(|path| route(payment, "GET", path, Kind::Read));

        let single_use = suite.needs(payment).filter(|needed| needed.single_use);
        let input_ids: Vec<_> = single_use.map(|input| format!("{}.id", input.name)).collect();
        let inputs = payment.body.leaves(String::new()).into_iter();
        let inputs =
            inputs.filter(|(_, template)| template.names().iter().any(|name| input_ids.contains(name)));
        let deactivable = suite.resources.values().filter(|resource| resource.deactivate.is_some());
        Ok(Self {
            routes: creates
                .chain(reads)
                .collect::<Result<_, _>>()
                .context("cannot work out the suite's routes")?,
            inputs: inputs.map(|(way, _)| pointer(way.trim_start_matches('.'))).collect(),
            protected: deactivable
                .flat_map(|resource| suite.tenants().filter_map(|tenant| suite.given(tenant, resource)))
                .map(str::to_lowercase)
                .collect(),
        })
    }

    /// `path` is the request's, below the base URL.
    pub fn understand<'a>(&self, suite: &'a Suite, path: &str, request: &Request) -> Meaning<'a> {
        let asked: Vec<_> = segments(path).collect();
        let fits = |route: &&Route| {
            let is_same = |(ours, theirs): (&String, &String)| {
                ours == ID || ours == ANY || ours.eq_ignore_ascii_case(theirs)
            };
            route.method == request.method
                && route.segments.len() == asked.len()
                && route.segments.iter().zip(&asked).all(is_same)
        };
        let Some(route) = self.routes.iter().find(fits) else {
            return Meaning { act: Act::Other, resource: None, body: Value::Null };
        };
        let resource = &suite.resources[&route.resource];
        let body = match resource.form {
            true => url::form_urlencoded::parse(request.body.as_bytes()).collect(),
            false => serde_json::from_str(request.body.trim_start_matches('\u{feff}')).unwrap_or_default(),
        };
        let act = match route.kind {
            Kind::Create(role) => Act::Create(Creation {
                resource: resource.name.to_string(),
                role,
                key_name: resource.key.as_ref().map(|key| key.name.clone()).unwrap_or_default(),
                key: key_of(resource, request, &body).filter(|key| !key.trim().is_empty()),
                inputs: (self.inputs.iter().filter(|_| role == Role::Payment))
                    .filter_map(|input| text(body.pointer(input)?))
                    .collect(),
            }),
            Kind::Read => {
                let id = route.segments.iter().zip(asked).find(|(ours, _)| *ours == ID);
                id.map_or(Act::Other, |(_, id)| Act::Read { id })
            }
            Kind::Input => Act::Input,
            Kind::SetUp => Act::Other,
        };
        Meaning { act, resource: Some(resource), body }
    }

    /// Whether the request would change a given record, which cannot be undone.
    pub fn harms_given(&self, method: &str, path: &str) -> bool {
        let path = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
        !matches!(method, "GET" | "HEAD" | "OPTIONS") && self.protected.iter().any(|id| path.contains(id))
    }
}

fn key_of(resource: &Resource, request: &Request, body: &Value) -> Option<String> {
    let spec = resource.key.as_ref()?;
    match spec.place {
        KeyIn::Path => None,
        KeyIn::Body | KeyIn::Form => text(body.get(&spec.name).or(body.pointer(&pointer(&spec.name)))?),
        KeyIn::Header => request
            .headers
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&spec.name))
            .map(|(_, key)| key.clone()),
        KeyIn::Query => {
            let mut pairs = url::form_urlencoded::parse(request.url.split_once('?')?.1.as_bytes());
            pairs.find(|(name, _)| *name == spec.name).map(|(_, key)| key.into())
        }
    }
}
