//! Names the likely cause of a request that got nowhere, and the fix. `run` and `doctor` share these words.

use crate::model::{Answer, Outcome, Request};
use crate::transport::{Connection, MAX_BODY};

/// `credentials` are the variables to blame for a refusal.
pub fn diagnose(
    connection: &Connection,
    request: &Request,
    outcome: &Outcome,
    credentials: &[String],
) -> String {
    let url = url::Url::parse(&request.url).ok();
    let origin = url.as_ref().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
    let route = format!("{} {}", request.method, url.as_ref().map_or("", url::Url::path));
    let credentials =
        if credentials.is_empty() { "the credentials".to_owned() } else { credentials.join(", ") };
    let (answer, said) = match outcome {
        Outcome::Answered(answer) => (answer, outcome.summary()),
        Outcome::NotSent { why } | Outcome::Unknown { why } => {
            return no_answer(connection, &origin, why, outcome);
        }
        Outcome::Cut { .. } => return outcome.summary(),
    };
    match answer.status {
        200..300 => format!("{route} answered {} with {}", answer.status, unreadable_body(answer)),
        300..400 => format!(
            "{route} redirects to {}, and redirects are never followed. Give the API's final address as --base-url.",
            answer.header("location").unwrap_or("another address")
        ),
        400 if answer.is_page() && answer.body.contains("certificate") => {
            missing_certificate(connection, &origin, "400")
        }
        401 => format!("the server refused the credentials: {said}. Check {credentials}."),
        403 if answer.is_page() => format!(
            "a firewall at {origin} answered 403 with a web page: this machine's address is not on the allow-list. \
             Have it added, or go through a listed address with --proxy."
        ),
        403 => format!(
            "the server refused access: {said}. Check {credentials}, and that they belong together and are approved."
        ),
        404 | 405 => {
            format!("{route} answered {said}. Check the path in --base-url, and any tenant or path variable.")
        }
        407 => "the proxy wants credentials. Give them as --proxy http://USER:PASSWORD@HOST:PORT.".to_owned(),
        429 => format!("{origin} kept answering 429. Try later, or with a lower --rate."),
        _ if answer.is_transient() => {
            format!("{origin} kept answering {}: the service behind its gateway is down.", answer.status)
        }
        _ => format!("{route} answered {said}"),
    }
}

/// What a successful answer holds in place of the JSON that the suite reads, and what to do about it.
fn unreadable_body(answer: &Answer) -> String {
    let media_type = answer.header("content-type").unwrap_or_default().to_ascii_lowercase();
    let start = answer.body.trim_start().chars().take(512).collect::<String>().to_ascii_lowercase();
    let is_web_page =
        media_type.contains("html") || start.contains("<html") || start.contains("<!doctype html");
    let what = if start.is_empty() {
        "an empty body"
    } else if is_web_page {
        return "a web page: something other than the API's JSON. Check --base-url.".to_owned();
    } else if answer.is_page() {
        "XML, which retrysafe cannot read"
    } else if serde_json::from_str::<serde::de::IgnoredAny>(&answer.body).is_ok() {
        return "JSON in which the suite's paths find nothing.".to_owned();
    } else {
        "something other than the API's JSON"
    };
    format!("{what}. Without a record in the answer, only a count can judge a write: give --count.")
}

fn no_answer(connection: &Connection, origin: &str, why: &str, outcome: &Outcome) -> String {
    let says = |words: &[&str]| words.iter().any(|word| why.contains(word));
    let is_tls = origin.starts_with("https:");
    if says(&["CaUsedAsEndEntity"]) {
        format!(
            "the certificate of {origin} is self-signed, and not trusted. Give that certificate as --ca-cert FILE."
        )
    } else if says(&["UnsupportedCertVersion"]) {
        format!(
            "the certificate of {origin} is X.509 version 1, which cannot name a host. Issue it again with a subjectAltName."
        )
    } else if says(&["not valid for any names"]) {
        format!(
            "the certificate of {origin} has no subjectAltName, and a common name alone does not count. Issue it again with one."
        )
    } else if says(&["UnknownIssuer", "BadSignature"]) {
        format!(
            "the certificate of {origin} is not trusted ({why}). Give its authority's certificate as --ca-cert FILE."
        )
    } else if says(&["invalid peer certificate"]) {
        format!(
            "the certificate of {origin} is not valid ({why}). Check the host name in --base-url, and this machine's clock."
        )
    } else if says(&["InvalidContentType", "corrupt message"]) {
        format!("{origin} does not speak TLS ({why}). Try http:// in --base-url.")
    } else if says(&["fatal alert"]) {
        missing_certificate(connection, origin, why)
    } else if says(&["larger than the limit"]) {
        format!("{origin} sent an answer over the limit of {} MiB. Check --base-url.", MAX_BODY >> 20)
    } else if says(&["the answer's encoding"]) {
        format!("{origin} answered, but {why}. Check the server, and any Accept-Encoding header of yours.")
    } else if matches!(outcome, Outcome::NotSent { .. }) && !says(&["reset", "eof"]) {
        let proxy =
            if connection.proxy.is_some() || says(&["tunnel"]) { " Check the proxy too." } else { "" };
        format!(
            "cannot connect to {origin} ({why}). Check --base-url, and that the server is up and reachable from here.{proxy}"
        )
    } else if says(&["timed out"]) {
        format!(
            "{origin} did not finish its answer in time ({why}). Check that it is healthy, or raise --timeout."
        )
    } else if is_tls {
        let hint = if connection.identity_pem.is_some() {
            "it accepts our client certificate"
        } else {
            "it needs a client certificate (--client-cert, --client-key)"
        };
        format!("{origin} closed the connection without an answer ({why}). Check whether {hint}.")
    } else {
        format!(
            "{origin} gave no usable answer ({why}). Check that it is healthy, and whether it expects https://."
        )
    }
}

fn missing_certificate(connection: &Connection, origin: &str, why: &str) -> String {
    match connection.identity_pem {
        None => format!(
            "{origin} needs a client certificate ({why}). Give it as --client-cert FILE and --client-key FILE, \
             or in RETRYSAFE_CLIENT_CERT and RETRYSAFE_CLIENT_KEY."
        ),
        Some(_) => format!(
            "{origin} refused our client certificate ({why}). Check that --client-cert is for this environment and has not expired."
        ),
    }
}
