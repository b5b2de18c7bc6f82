//! What `init` writes and prints.

use retrysafe::draft::from_openapi;
use retrysafe::suite::{BUILT_IN, Source};
use tempfile::TempDir;

use crate::support::{SHOP, retrysafe};

#[test]
fn the_settings_file_loads_and_is_never_overwritten_unasked() {
    let folder = TempDir::new().unwrap();
    let (code, said) = retrysafe(&folder, &["init"], "");
    assert!(code == 0 && said.contains("retrysafe doctor --target staging"), "{said}");
    for target in ["staging", "local"] {
        assert_eq!(retrysafe(&folder, &["list", "--target", target], "").0, 0);
    }
    // Every line that is offered loads too.
    let path = folder.path().join("retrysafe.toml");
    let written = std::fs::read_to_string(&path).unwrap();
    let offered = |line: &&str| {
        line.contains(" = ") && !line.contains("secrets") && !line.contains(".pem") && !line.contains(".key")
    };
    let lines = written.lines().map(|line| line.strip_prefix("# ").filter(offered).unwrap_or(line));
    let edited = lines.collect::<Vec<_>>().join("\n");
    std::fs::write(&path, &edited).unwrap();
    let (code, said) = retrysafe(&folder, &["list"], "");
    assert_eq!(code, 0, "{said}");

    assert_eq!(retrysafe(&folder, &["init"], "").0, 2);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), edited);
    assert_eq!(retrysafe(&folder, &["init", "--force"], "").0, 0);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), written);
}

#[test]
fn the_published_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/schemas/suite.schema.json");
    let schema = format!("{:#}\n", Source::schema());
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(path, &schema).unwrap();
    }
    let published = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(published == schema, "run this test again with UPDATE_SCHEMAS=1");
}

#[test]
fn the_printed_command_lists_the_draft() {
    let folder = TempDir::new().unwrap();
    let saved = format!("\u{feff}{}", SHOP.replace('\n', "\r\n"));
    let (_, said) = retrysafe(&folder, &["init", "--openapi", "-", "--out", "my suites/shop.toml"], &saved);
    let next = shlex::split(said.lines().find(|line| line.contains("retrysafe list")).unwrap()).unwrap();
    let (code, listed) = retrysafe(&folder, &next[1..].iter().map(String::as_str).collect::<Vec<_>>(), "");
    assert!(code == 0 && listed.contains("shop::payment::race"), "{listed}");
    assert!(
        said.contains("RETRYSAFE_API_KEY") && said.contains("--base-url https://sandbox.shop.example\n"),
        "{said}"
    );
    let written = std::fs::read_to_string(folder.path().join("my suites/shop.toml")).unwrap();
    assert_eq!(written, from_openapi(SHOP, None).unwrap().text);
}

#[test]
fn a_built_in_suite_is_written_or_printed() {
    let folder = TempDir::new().unwrap();
    for (name, text) in BUILT_IN {
        assert_eq!(retrysafe(&folder, &["init", "--suite", name, "--output", "-"], ""), (0, text.to_owned()));
        assert_eq!(retrysafe(&folder, &["init", "--suite", name, "--force"], "").0, 0);
        let (code, said) = retrysafe(&folder, &["list", "--suite", "suite.toml"], "");
        assert!(code == 0 && said.contains(&format!("{name}::")), "{said}");
    }
    let (code, said) = retrysafe(&folder, &["init", "--suite", "remitances"], "");
    assert!(code == 2 && said.contains("remittances"), "{said}");
}
