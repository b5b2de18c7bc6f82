//! The output folder: cleared of an earlier run's files, then filled with this one's, each atomically.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use sha2::{Digest, Sha256};

use super::{Overview, curl, har, html, junit, markdown, stored};
use crate::model::{CaseReport, Report};

type Format = fn(&Overview, &mut dyn Write) -> io::Result<()>;

/// The JSON comes first, since the others can be rendered from it.
const FORMATS: [(&str, Format); 5] = [
    (JSON, |overview, out| stored::write(overview.report, out)),
    ("junit.xml", junit::write),
    (PAGE, html::write),
    ("report.md", markdown::write),
    (HAR, har::write),
];

const JSON: &str = "report.json";
const PAGE: &str = "report.html";
const HAR: &str = "report.har";
const CERTIFICATE: &str = "certificate.json";
const SCRIPTS: &str = "curl";

/// More than any built-in suite has cases. Nobody reproduces ten thousand failures one by one.
const MAX_SCRIPTS: usize = 200;

/// File systems allow 255 bytes.
const MAX_NAME: usize = 200;

pub struct Folder {
    pub path: PathBuf,
    with_har: bool,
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

/// Adds the Markdown summary to a file that other steps of a CI job write to as well.
pub fn append_summary(overview: &Overview, path: &Path) -> io::Result<()> {
    let mut summary = b"\n".to_vec();
    markdown::write(overview, &mut summary)?;
    File::options().create(true).append(true).open(path)?.write_all(&summary)
}

impl Folder {
    /// Makes the folder, and proves that it can be written to.
    pub fn open(path: &Path, with_har: bool) -> anyhow::Result<Self> {
        let usable = std::fs::create_dir_all(path).and_then(|()| tempfile::tempfile_in(path));
        usable.with_context(|| format!("cannot write reports in {}", path.display()))?;
        Ok(Self { path: path.to_owned(), with_har })
    }

    /// Removes an earlier run's files. With `keep_run`, its JSON and its certificate stay, to be rendered again.
    pub fn clear(&self, keep_run: bool) -> anyhow::Result<()> {
        let names = FORMATS.iter().map(|format| format.0).chain([CERTIFICATE]);
        for name in names.filter(|name| !(keep_run && [JSON, CERTIFICATE].contains(name))) {
            remove(&self.path.join(name))?;
        }
        let scripts = self.path.join(SCRIPTS);
        for path in std::fs::read_dir(&scripts).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let mut start = [0; curl::SIGNATURE.len()];
            let is_read =
                path.is_file() && File::open(&path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
            if is_read && start == curl::SIGNATURE.as_bytes() {
                remove(&path)?;
            }
        }
        // This fails, as it should, if the folder holds anything of the user's.
        let _ = std::fs::remove_dir(scripts);
        Ok(())
    }

    /// Whether `file` is this folder's `report.json`, by whatever path.
    pub fn holds(&self, file: &Path) -> bool {
        matches!((file.canonicalize(), self.path.join(JSON).canonicalize()), (Ok(file), Ok(own)) if file == own)
    }

    /// Moves `report.json`, and its certificate, out of the way of a different report. Returns its new path.
    pub fn set_aside(&self) -> anyhow::Result<PathBuf> {
        let numbered =
            |name: &str, number: u32| self.path.join(name.replace(".json", &format!(".{number}.json")));
        let is_free = |number: &u32| [JSON, CERTIFICATE].iter().all(|name| !numbered(name, *number).exists());
        let number = (1..).find(is_free).expect("a folder holds fewer files than there are numbers");
        for name in [JSON, CERTIFICATE].into_iter().filter(|name| self.path.join(name).exists()) {
            let aside = numbered(name, number);
            std::fs::rename(self.path.join(name), &aside)
                .with_context(|| format!("cannot write {}", aside.display()))?;
        }
        Ok(numbered(JSON, number))
    }

    pub fn write(&self, overview: &Overview) -> anyhow::Result<()> {
        for (name, write) in FORMATS.iter().filter(|(name, _)| self.with_har || *name != HAR) {
            write_atomically(&self.path.join(name), |out| write(overview, out))?;
        }
        for case in scripted(overview.report) {
            let folder = self.path.join(SCRIPTS);
            std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
            let script = curl::script(case, &overview.report.run).unwrap_or_default();
            write_atomically(&self.script_path(case), |out| out.write_all(script.as_bytes()))?;
        }
        Ok(())
    }

    /// The command that runs the case's curl script, if one is written.
    pub(super) fn reproduction(&self, report: &Report, case: &CaseReport) -> Option<String> {
        let is_written = curl::has_script(case) && scripted(report).any(|other| other.name == case.name);
        is_written.then(|| format!("sh {}", curl::quote_if_needed(&self.script_path(case).to_string_lossy())))
    }

    /// The reports that are there, the one for people first and with its path.
    pub(super) fn contents(&self) -> String {
        let others = FORMATS.iter().map(|format| format.0).filter(|name| *name != PAGE);
        let mut names = [PAGE].into_iter().chain(others).filter(|name| self.path.join(name).is_file());
        let first = names.next().map(|name| self.path.join(name).display().to_string());
        first.into_iter().chain(names.map(str::to_owned)).collect::<Vec<_>>().join(", ")
    }

    /// No colons, which Windows and CI artifact stores refuse.
    fn script_path(&self, case: &CaseReport) -> PathBuf {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        let name =
            if case.name.len() <= MAX_NAME && case.name.split("::").all(|part| part.bytes().all(is_plain)) {
                case.name.replace("::", ".")
            } else {
                Sha256::digest(&case.name)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
            };
        self.path.join(SCRIPTS).join(format!("{name}.sh"))
    }
}

fn scripted(report: &Report) -> impl Iterator<Item = &CaseReport> {
    report.cases.iter().filter(|case| curl::has_script(case)).take(MAX_SCRIPTS)
}

fn remove(path: &Path) -> anyhow::Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot remove the earlier {}", path.display()))
        }
        _ => Ok(()),
    }
}
