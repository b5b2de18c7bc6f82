//! The files that retrysafe writes, and how each is told from a user's file of the same name.
//! Any version's file is known by how it starts.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, ensure};

use super::curl;

/// Holds every signature, a page's title included.
const START_BYTES: u64 = 4 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OwnFile {
    Json,
    Junit,
    /// A page with `<meta name="generator" content="retrysafe">` in its head.
    Page,
    Markdown,
    Archive,
    Certificate,
    Script,
}

impl OwnFile {
    /// Whether `path` is a file of this kind that retrysafe wrote. It writes no links.
    pub fn is_at(self, path: &Path) -> bool {
        let is_file = path.symlink_metadata().is_ok_and(|found| found.is_file());
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        is_file && read_start(path).is_ok_and(|start| self.recognises(&name, &start))
    }

    /// Fails if anything else than a file of this kind is at `path`.
    pub fn ensure_replaceable(self, path: &Path) -> anyhow::Result<()> {
        let is_free = path.symlink_metadata().is_err();
        ensure!(
            is_free || self.is_at(path),
            "{} is in the way, and retrysafe did not write it",
            path.display()
        );
        Ok(())
    }

    /// Writes the file atomically, unless someone else's is there.
    pub fn write(
        self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        self.ensure_replaceable(path)?;
        write_atomically(path, write)
    }

    /// Removes the file at `path` if it is ours, and says whether it was.
    pub fn remove(self, path: &Path) -> anyhow::Result<bool> {
        if !self.is_at(path) {
            return Ok(false);
        }
        std::fs::remove_file(path)
            .with_context(|| format!("cannot remove the earlier {}", path.display()))?;
        Ok(true)
    }

    fn recognises(self, name: &str, start: &str) -> bool {
        // Line ends and indentation may have changed in a checkout or an artifact store.
        let packed: String = start.trim_start_matches('\u{feff}').split_whitespace().collect();
        match self {
            Self::Json => packed.strip_prefix(r#"{"format":"#).is_some_and(|rest| {
                rest.trim_start_matches(|digit: char| digit.is_ascii_digit())
                    .starts_with(r#","run":{"tool_version":"#)
            }),
            Self::Junit => {
                packed.starts_with(r#"<?xmlversion="1.0"encoding="UTF-8"?><testsuitesname="retrysafe""#)
            }
            Self::Page => {
                // Version 0.1.0 signed only the title.
                let signatures = [r#"<metaname="generator"content="retrysafe">"#, "·retrysafe</title>"];
                packed.starts_with("<!doctypehtml>") && signatures.iter().any(|text| packed.contains(text))
            }
            Self::Markdown => ["##✅retrysafePASSED:", "##❌retrysafeFAILED:", "##⚠️retrysafeINCONCLUSIVE:"]
                .iter()
                .any(|heading| packed.starts_with(heading)),
            Self::Archive => packed.starts_with(r#"{"log":{"version":"1.2","creator":{"name":"retrysafe","#),
            Self::Certificate => {
                packed.starts_with(r#"{"payloadType":"application/vnd.retrysafe.certificate."#)
            }
            Self::Script => {
                start.replace('\r', "").starts_with(curl::SIGNATURE) && is_script_name(name, start)
            }
        }
    }
}

/// A script that a user has copied under another name, perhaps to edit it, is theirs.
fn is_script_name(name: &str, start: &str) -> bool {
    let Some(stem) = name.strip_suffix(".sh") else { return false };
    let is_digest = stem.len() == 16 && stem.bytes().all(|byte| byte.is_ascii_hexdigit());
    let case = stem.replace('.', "::");
    is_digest || (stem.contains('.') && start.split_whitespace().any(|word| word == case))
}

fn read_start(path: &Path) -> io::Result<String> {
    let mut start = Vec::new();
    File::open(path)?.take(START_BYTES).read_to_end(&mut start)?;
    Ok(String::from_utf8_lossy(&start).into_owned())
}

/// Readers see the old file or the whole new one, never a part.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let attempt = || -> io::Result<()> {
        // Opened as any new file is, so that it gets ordinary permissions and not a temporary file's.
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        let mut out = BufWriter::with_capacity(64 << 10, file.as_file_mut());
        write(&mut out)?;
        out.into_inner()?;
        file.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
