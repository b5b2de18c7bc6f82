//! Certificates that a signer made easier to get, and which `verify` must not accept.

use crate::certificates::{CERTIFICATE, verify, with_key};

crate::trials![a_weakened_suite_for_clients_is_named];

fn a_weakened_suite_for_clients_is_named() {
    let tool = with_key();
    let cases = [
        ("[certify.clauses]\npoll = ''", "no-read", "client.poll is left out"),
        ("[certify]\nparties = []", "no-key@sender", "the client had another task"),
        (
            "[resources.transaction]\nkey = { in = 'header', name = 'Idempotency-Key' }",
            "header-key@transaction",
            "the key of the transaction is `Idempotency-Key` in the header",
        ),
    ];
    for (lines, habits, named) in cases {
        tool.write("own.toml", &format!("name = 'own'\nextends = 'remittances'\n{lines}"));
        tool.run(tool.certify("--suite own.toml --sign key calm", habits))
            .expect(0, "will call it incomplete");
        verify(&tool, CERTIFICATE).expect(3, named);
    }
}
