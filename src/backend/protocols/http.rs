//! Names an HTTP request by its method and its path, with ids left out.

use super::{Call, Role, is_plain_word, shape_of};

/// Such as `POST /v1/payouts/{id}/confirm`.
fn route(method: &str, target: &str) -> String {
    let path = target.split(['?', '#']).next().unwrap_or_default();
    let is_version =
        |part: &str| part.len() <= 3 && part.strip_prefix('v').is_some_and(|rest| rest.parse::<u8>().is_ok());
    let is_fixed = |part: &str| is_version(part) || part == "oauth2" || part.split('.').all(is_plain_word);
    let parts: Vec<_> = path.split('/').map(|part| if is_fixed(part) { part } else { "{id}" }).collect();
    format!("{method} {}", parts.join("/"))
}

impl Call {
    pub fn http(method: &str, target: &str) -> Self {
        let name = route(method, target);
        let role = if matches!(method, "GET" | "HEAD" | "OPTIONS") { Role::Read } else { Role::Write };
        Self { shape: shape_of(&name), name, role, ..Self::default() }
    }
}

/// The call, if the bytes begin a request.
pub fn request(bytes: &[u8]) -> Option<Call> {
    let text = String::from_utf8_lossy(bytes);
    let mut head = text.lines().take_while(|line| !line.is_empty());
    let [method, target, "HTTP/1.1" | "HTTP/1.0"] = head.next()?.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let length = head
        .filter_map(|line| line.split_once(':'))
        .find(|(name, _)| name.eq_ignore_ascii_case("content-length"))
        .and_then(|(_, value)| value.trim().parse::<u32>().ok());
    // Many stores take every command on one route.
    let size = Some(target.len() + length.unwrap_or(0) as usize);
    Some(Call { size, ..Call::http(method, target) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_queries_are_left_out_of_a_route() {
        for (target, expected) in [
            ("/v1/payouts?account=ana", "POST /v1/payouts"),
            ("/payouts/17/confirm", "POST /payouts/{id}/confirm"),
            ("/people/ana@example.test/pay.json", "POST /people/{id}/pay.json"),
            ("/payouts/po_aBcDeFgHiJkLmNoP", "POST /payouts/{id}"),
        ] {
            assert_eq!(route("POST", target), expected);
        }
    }

    #[test]
    fn a_body_that_comes_apart_from_its_head_is_no_second_call() {
        let call = request(b"PUT /rows HTTP/1.1\r\nContent-Length: 9\r\n\r\n").unwrap();
        assert_eq!((call.name.as_str(), call.size), ("PUT /rows", Some(14)));
        assert_eq!(request(b"{\"a\": 1}"), None);
    }
}
