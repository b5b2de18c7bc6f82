//! Tells what a client's request is for, by comparing it with the suite's own requests.

use std::sync::Arc;

use anyhow::Context;

use super::contract::Contract;
use super::message::{Message, find};
use crate::model::{Creation, Operation, Request, Role, Tenant};
use crate::suite::{BodyTemplate, Faker, KeyIn, Record, Resource, Scope, Suite, Template};

/// Stand-ins that survive being filled into a path: for the addressed record's id, and for any other's.
const ID: &str = "~id~";
const ANY: &str = "~any~";
const KEY: &str = "{key}";

/// Where an API that has one path for everything names the operation.
const OPERATION_HEADERS: [&str; 2] = ["x-amz-target", "soapaction"];
const OPERATION_PARAMETERS: [&str; 3] = ["action", "Action", "operation"];

pub struct Routes {
    routes: Vec<Route>,
    /// The fields in which a payment's body names its single-use inputs.
    input_fields: Vec<String>,
    /// The ids of given records that could be deactivated, in lower case.
    protected: Vec<String>,
    /// What goes before every path.
    pub prefix: String,
    /// The API's paths end in a slash.
    pub has_trailing_slash: bool,
}

struct Route {
    /// The suite's own request, with stand-ins for the ids.
    sample: Message,
    resource: Arc<str>,
    purpose: RoutePurpose,
}

#[derive(Clone, Copy, PartialEq)]
enum RoutePurpose {
    Create(Role),
    Input,
    SetUp,
    Read,
}

/// A request, with what it is for.
pub struct RecognisedRequest<'a> {
    pub operation: Operation,
    /// The resource that it creates or reads.
    pub resource: Option<&'a Resource>,
    pub message: Message,
}

/// What templates see when no record exists.
pub fn sample_scope(suite: &Suite) -> Scope {
    let fake = Faker::new(suite.smallest_amount().unwrap_or_default()).largest();
    let mut scope = suite.scope(Tenant::Own).with_fake(fake).with_id(ID);
    for name in suite.resources.keys() {
        scope.set(name, Arc::new(Record { id: ANY.to_owned(), ..Record::default() }));
    }
    scope
}

impl Routes {
    pub fn new(suite: &Suite, contract: &Contract) -> anyhow::Result<Self> {
        let (scope, payment) = (sample_scope(suite), &suite.resources[&contract.payment]);
        let prefix = suite.prefix.path(&scope)?.trim_end_matches('/').to_owned();
        let headers =
            suite.headers.iter().filter_map(|(name, it)| Some((name.clone(), it.text(&scope).ok()?)));
        let headers: Vec<_> = headers.collect();
        let sample = |method: &str, path: &Template, body: Option<&BodyTemplate>| {
            let url = prefix.clone() + &path.path(&scope).context("cannot work out the suite's routes")?;
            let body = body.and_then(|body| body.json(&scope).ok()).unwrap_or_default().to_string();
            anyhow::Ok(Message::of(&Request {
                method: method.to_owned(),
                url,
                headers: headers.clone(),
                body,
            }))
        };

        let mut routes = Vec::new();
        for resource in suite.resources.values() {
            let purpose = match &resource.name {
                name if *name == contract.payment => RoutePurpose::Create(Role::Payment),
                name if contract.table.parties.contains(name) => RoutePurpose::Create(Role::Party),
                name if contract.table.deprecated.contains(name) => RoutePurpose::Create(Role::AnyParty),
                _ if resource.single_use => RoutePurpose::Input,
                _ => RoutePurpose::SetUp,
            };
            let sample = sample(&resource.method, &resource.path, Some(&resource.body))?;
            routes.push(Route { sample, resource: resource.name.clone(), purpose });
        }
        let reads = payment.read.iter().map(|path| (path, payment.read_body.as_ref()));
        for (path, body) in reads.chain(payment.related_reads.iter().map(|path| (path, None))) {
            let sample = sample(if body.is_some() { "POST" } else { "GET" }, path, body)?;
            routes.push(Route { sample, resource: payment.name.clone(), purpose: RoutePurpose::Read });
        }

        let single_use = suite.needs(payment).filter(|needed| needed.single_use);
        let input_ids: Vec<_> = single_use.map(|input| format!("{}.id", input.name)).collect();
        let mut inputs = payment.body.leaves(String::new());
        inputs.retain(|(_, template)| template.names().iter().any(|name| input_ids.contains(name)));
        let deactivable = suite.resources.values().filter(|resource| resource.deactivate.is_some());
        let given = deactivable.flat_map(|it| suite.tenants().filter_map(|tenant| suite.given(tenant, it)));
        let payment_url = payment.path.path(&scope)?;
        let payment_path = payment_url.split('?').next().unwrap_or_default();
        Ok(Self {
            routes,
            input_fields: inputs.iter().map(|(name, _)| name.trim_start_matches('.').to_owned()).collect(),
            protected: given.map(str::to_lowercase).collect(),
            has_trailing_slash: payment_path.ends_with('/'),
            prefix,
        })
    }

    /// The suite's own create of this resource.
    pub fn sample_create(&self, resource: &Resource) -> &Message {
        let route = self.routes.iter().find(|route| route.resource == resource.name);
        &route.expect("every resource has a create, and creates come first").sample
    }

    /// `payment_ids` are those of the payments that the client has made so far.
    pub fn recognise<'a>(
        &self,
        suite: &'a Suite,
        message: Message,
        payment_ids: &[String],
    ) -> RecognisedRequest<'a> {
        // Of equally good routes the first stands, and creates come first.
        let fitting = self.routes.iter().rev().filter_map(|route| Some((route.likeness(&message)?, route)));
        let Some((_, route)) = fitting.max_by_key(|(likeness, _)| *likeness) else {
            return RecognisedRequest { operation: Operation::Other, resource: None, message };
        };
        let resource = &suite.resources[&route.resource];
        let operation = match route.purpose {
            RoutePurpose::Create(role) => {
                let key = route.key(resource, &message).filter(|key| !key.trim().is_empty());
                if route.is_another_operation(&message, key, payment_ids) {
                    return RecognisedRequest { operation: Operation::Other, resource: None, message };
                }
                let inputs =
                    if role == Role::Payment { self.inputs(route, resource, &message) } else { vec![] };
                let named = resource.key.as_ref().filter(|_| !resource.has_key_in_path());
                Operation::Create(Creation {
                    resource: resource.name.to_string(),
                    role,
                    key_name: named.map_or("key", |key| &key.name).to_owned(),
                    key: key.map(str::to_owned),
                    inputs,
                })
            }
            RoutePurpose::Read => match route.value_at(ID, &message) {
                Some(id) => Operation::Read { id: id.to_owned() },
                None => Operation::Other,
            },
            RoutePurpose::Input => Operation::Input,
            RoutePurpose::SetUp => Operation::Other,
        };
        RecognisedRequest { operation, resource: Some(resource), message }
    }

    /// The ids of what a payment uses up. An action that may happen once uses up the record in its path.
    fn inputs(&self, route: &Route, payment: &Resource, message: &Message) -> Vec<String> {
        let in_body = self.input_fields.iter().filter_map(|name| message.field(name));
        let in_path = route.last_in_path(ANY, message).filter(|_| payment.once);
        in_body.chain(in_path).map(str::to_owned).collect()
    }

    /// Whether the request would change a given record, which cannot be undone.
    pub fn harms_given(&self, message: &Message) -> bool {
        let path = message.segments.join("/").to_lowercase();
        !matches!(message.method.as_str(), "GET" | "HEAD" | "OPTIONS")
            && self.protected.iter().any(|id| path.contains(id))
    }
}

impl Route {
    /// How much of the request is as in this route. Nothing, if it cannot be for this route.
    fn likeness(&self, message: &Message) -> Option<usize> {
        let sample = &self.sample;
        if sample.method != message.method || sample.segments.len() != message.segments.len() {
            return None;
        }
        let mut likeness = 0;
        for (ours, theirs) in sample.segments.iter().zip(&message.segments) {
            if ours.eq_ignore_ascii_case(theirs) {
                likeness += 1;
            } else if [ID, ANY, KEY].iter().all(|stand_in| in_place_of(stand_in, ours, theirs).is_none()) {
                return None;
            }
        }
        if self.purpose == RoutePurpose::Read {
            self.value_at(ID, message)?;
        }
        let is_alike = |(name, ours): &&(String, String)| {
            message.parameter(name).is_some_and(|theirs| theirs == ours || ours.contains(ID))
        };
        Some(likeness + sample.parameters().filter(is_alike).count())
    }

    /// What the request has where the suite's has the stand-in: in the path, the query or the body.
    fn value_at<'a>(&self, stand_in: &str, message: &'a Message) -> Option<&'a str> {
        let in_path = self.sample.segments.iter().zip(message.segments.iter().map(String::as_str));
        let by_name =
            self.sample.parameters().filter_map(|(name, ours)| Some((ours, message.parameter(name)?)));
        in_path.chain(by_name).find_map(|(ours, theirs)| in_place_of(stand_in, ours, theirs))
    }

    /// Earlier ids in a path name records that several actions may share.
    fn last_in_path<'a>(&self, stand_in: &str, message: &'a Message) -> Option<&'a str> {
        let mut segments = self.sample.segments.iter().zip(&message.segments).rev();
        segments.find_map(|(ours, theirs)| in_place_of(stand_in, ours, theirs))
    }

    fn key<'a>(&self, resource: &Resource, message: &'a Message) -> Option<&'a str> {
        let spec = resource.key.as_ref()?;
        match spec.place {
            KeyIn::Path => self.value_at(KEY, message),
            KeyIn::Body | KeyIn::Form => message.field(&spec.name),
            KeyIn::Header => message.header(&spec.name),
            KeyIn::Query => find(&message.query, &spec.name),
        }
    }

    /// Whether a request to a create's path is plainly no create. In doubt it is one, since it may then pay.
    fn is_another_operation(&self, message: &Message, key: Option<&str>, payment_ids: &[String]) -> bool {
        let sample = &self.sample;
        let differ = |ours: Option<&str>, theirs: Option<&str>| ours.zip(theirs).is_some_and(|(a, b)| a != b);
        let by_header =
            OPERATION_HEADERS.iter().any(|name| differ(sample.header(name), message.header(name)));
        let by_parameter =
            OPERATION_PARAMETERS.iter().any(|name| differ(sample.parameter(name), message.parameter(name)));
        let names_payment = message.parameters().any(|(name, value)| {
            payment_ids.contains(value) && Some(value.as_str()) != key && sample.parameter(name).is_none()
        });
        let lacks_a_field = sample.fields.iter().any(|(name, _)| message.field(name).is_none());
        let has_no_field = sample.fields.iter().all(|(name, _)| message.field(name).is_none());
        let is_lookup = names_payment && lacks_a_field && (key.is_none() || has_no_field);
        by_header || (by_parameter && key.is_none()) || is_lookup
    }
}

/// The part of `text` that stands where `pattern` has the stand-in.
fn in_place_of<'a>(stand_in: &str, pattern: &str, text: &'a str) -> Option<&'a str> {
    let (before, after) = pattern.split_once(stand_in)?;
    text.strip_prefix(before)?.strip_suffix(after)
}
