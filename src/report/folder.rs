//! The output folder: locked for one command, cleared of an earlier run's files, then filled with this one's.
//! Files that retrysafe did not write are never replaced or removed.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use sha2::{Digest, Sha256};

use super::{Overview, OwnFile, curl, har, html, junit, markdown, stored, write_atomically};
use crate::model::{CaseReport, Report};

/// A file of the folder.
#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    name: &'static str,
    kind: OwnFile,
}

const JSON: Slot = Slot { name: "report.json", kind: OwnFile::Json };
const JUNIT: Slot = Slot { name: "junit.xml", kind: OwnFile::Junit };
const PAGE: Slot = Slot { name: "report.html", kind: OwnFile::Page };
const MARKDOWN: Slot = Slot { name: "report.md", kind: OwnFile::Markdown };
const HAR: Slot = Slot { name: "report.har", kind: OwnFile::Archive };
pub const CERTIFICATE: Slot = Slot { name: "certificate.json", kind: OwnFile::Certificate };
pub const CERTIFICATE_PAGE: Slot = Slot { name: "certificate.html", kind: OwnFile::Page };

/// What can be rendered again from `report.json`.
const RENDERED: [Slot; 4] = [JUNIT, PAGE, MARKDOWN, HAR];
const CERTIFICATES: [Slot; 2] = [CERTIFICATE, CERTIFICATE_PAGE];
/// What only a new run could bring back.
const STORED_RUN: [Slot; 3] = [JSON, CERTIFICATE, CERTIFICATE_PAGE];

const SCRIPTS: &str = "curl";

/// In the names of a stored run's files, once the result of its recheck has taken their place.
const ORIGINAL: &str = "original";

/// More than any built-in suite has cases. Nobody reproduces ten thousand failures one by one.
const MAX_SCRIPTS: usize = 200;

/// File systems allow 255 bytes.
const MAX_NAME: usize = 200;

/// The files that are written only on request.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub har: bool,
    pub certificate: bool,
}

pub struct Folder {
    path: PathBuf,
    extras: Extras,
    /// The system releases it when the process ends, however that happens.
    lock: File,
}

impl Slot {
    /// As in `report.1.json`.
    fn labelled(self, label: &str) -> String {
        self.name.replace('.', &format!(".{label}."))
    }
}

/// Where the run that a recheck's `report.json` repeats is kept.
pub fn original_beside(report: &Path) -> PathBuf {
    report.with_file_name(JSON.labelled(ORIGINAL))
}

/// Adds the Markdown summary to a file that other steps of a CI job write to as well.
pub fn append_summary(overview: &Overview, path: &Path) -> io::Result<()> {
    let mut summary = b"\n".to_vec();
    markdown::write(overview, &mut summary)?;
    File::options().create(true).append(true).open(path)?.write_all(&summary)
}

impl Folder {
    /// Makes the folder, and proves that it can be written to.
    pub fn open(path: &Path, extras: Extras) -> anyhow::Result<Self> {
        let open = || {
            std::fs::create_dir_all(path)?;
            tempfile::tempfile_in(path)?;
            // Locking the folder itself leaves no file behind, but only Unix can.
            if cfg!(unix) { File::open(path.join(".")) } else { File::create(path.join(".retrysafe.lock")) }
        };
        let lock = open().with_context(|| format!("cannot write reports in {}", path.display()))?;
        Ok(Self { path: path.to_owned(), extras, lock })
    }

    /// Keeps other commands out for as long as this value lives.
    pub fn lock(&self) -> anyhow::Result<()> {
        match self.lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another retrysafe is writing to {}; give each its own --out", self.path.display())
            }
            // Some network file systems cannot lock a folder, and must still be usable for one run at a time.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(()),
        }
    }

    /// Fails if someone else's file has the name of one that this command will write.
    pub fn ensure_room(&self) -> anyhow::Result<()> {
        let check = || {
            let mut slots = vec![JSON, JUNIT, PAGE, MARKDOWN];
            slots.extend(self.extras.har.then_some(HAR));
            slots.extend(CERTIFICATES.into_iter().filter(|_| self.extras.certificate));
            for slot in slots {
                slot.kind.ensure_replaceable(&self.path_of(slot))?;
            }
            let scripts = self.path.join(SCRIPTS);
            let is_usable = scripts.is_dir() || scripts.symlink_metadata().is_err();
            ensure!(is_usable, "{} is in the way of the folder for curl scripts", scripts.display());
            Ok(())
        };
        check().map_err(|error| anyhow::anyhow!("{error}; move it, or name another folder with --out"))
    }

    /// Removes all of an earlier run's files.
    pub fn clear(&self) -> anyhow::Result<()> {
        self.clear_rendered()?;
        self.remove(&STORED_RUN)
    }

    /// Removes an earlier run's files, but for its `report.json` and its certificate.
    pub fn clear_rendered(&self) -> anyhow::Result<()> {
        self.remove(&RENDERED)?;
        let scripts = self.path.join(SCRIPTS);
        let mut had_scripts = false;
        for entry in std::fs::read_dir(&scripts).into_iter().flatten().flatten() {
            had_scripts |= OwnFile::Script.remove(&entry.path())?;
        }
        if had_scripts {
            // This fails, as it should, if the folder holds anything of the user's.
            let _ = std::fs::remove_dir(scripts);
        }
        Ok(())
    }

    pub fn clear_certificate(&self) -> anyhow::Result<()> {
        self.remove(&CERTIFICATES)
    }

    fn remove(&self, slots: &[Slot]) -> anyhow::Result<()> {
        slots.iter().try_for_each(|slot| slot.kind.remove(&self.path_of(*slot)).map(drop))
    }

    /// Whether `file` is this folder's `report.json`, by whatever path.
    pub fn holds(&self, file: &Path) -> bool {
        matches!((file.canonicalize(), self.path_of(JSON).canonicalize()), (Ok(file), Ok(own)) if file == own)
    }

    /// Moves `report.json`, and its certificate, out of the way of a different report. Returns its new path.
    pub fn set_aside(&self) -> anyhow::Result<PathBuf> {
        let is_free = |label: &String| {
            STORED_RUN.iter().all(|slot| self.path.join(slot.labelled(label)).symlink_metadata().is_err())
        };
        let mut numbers = (1_u64..).map(|number| number.to_string());
        let number = numbers.find(is_free).expect("a folder holds fewer files than there are numbers");
        self.rename(&STORED_RUN, &number)?;
        Ok(self.path.join(JSON.labelled(&number)))
    }

    /// Fails if someone else's file is where `keep_original` puts the stored run.
    pub fn ensure_room_for_original(&self) -> anyhow::Result<()> {
        let check = |slot: &Slot| slot.kind.ensure_replaceable(&self.path.join(slot.labelled(ORIGINAL)));
        STORED_RUN.iter().try_for_each(check)
    }

    /// Saves the stored run from the result of its recheck. `report.json` is copied, so that it is never absent.
    pub fn keep_original(&self) -> anyhow::Result<()> {
        let report = self.path_of(JSON);
        write_atomically(&original_beside(&report), |out| {
            io::copy(&mut File::open(&report)?, out).map(drop)
        })?;
        self.rename(&CERTIFICATES, ORIGINAL)
    }

    fn rename(&self, slots: &[Slot], label: &str) -> anyhow::Result<()> {
        for slot in slots.iter().filter(|slot| slot.kind.is_at(&self.path_of(**slot))) {
            let aside = self.path.join(slot.labelled(label));
            std::fs::rename(self.path_of(*slot), &aside)
                .with_context(|| format!("cannot write {}", aside.display()))?;
        }
        Ok(())
    }

    /// Writes every format. The JSON comes first, since the others can be rendered from it.
    pub fn write_reports(&self, overview: &Overview) -> anyhow::Result<()> {
        self.write(JSON, |out| stored::write(overview.report, out))?;
        self.write(JUNIT, |out| junit::write(overview, out))?;
        self.write(PAGE, |out| html::write(overview, out))?;
        self.write(MARKDOWN, |out| markdown::write(overview, out))?;
        if self.extras.har {
            self.write(HAR, |out| har::write(overview, out))?;
        }
        for case in scripted(overview.report) {
            let path = self.script_path(case);
            // Which scripts a run needs is not known before it. The page has them too.
            if OwnFile::Script.ensure_replaceable(&path).is_err() {
                continue;
            }
            let folder = self.path.join(SCRIPTS);
            std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
            let script = curl::script(case, &overview.report.run).unwrap_or_default();
            write_atomically(&path, |out| out.write_all(script.as_bytes()))?;
        }
        Ok(())
    }

    /// Writes one file, and returns its path.
    pub fn write(
        &self,
        slot: Slot,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<PathBuf> {
        let path = self.path_of(slot);
        slot.kind.write(&path, write)?;
        Ok(path)
    }

    /// The command that runs the case's curl script, if one was written.
    pub(super) fn reproduction(&self, case: &CaseReport) -> Option<String> {
        let path = self.script_path(case);
        OwnFile::Script.is_at(&path).then(|| format!("sh {}", curl::quote_if_needed(&path.to_string_lossy())))
    }

    /// The reports that are there, the one for people first and with its path.
    pub(super) fn contents(&self) -> String {
        let slots = [PAGE, JSON, JUNIT, MARKDOWN, HAR];
        let mut written = slots.into_iter().filter(|slot| slot.kind.is_at(&self.path_of(*slot)));
        let mut names = Vec::from_iter(written.next().map(|first| self.path_of(first).display().to_string()));
        names.extend(written.map(|slot| slot.name.to_owned()));
        names.join(", ")
    }

    fn path_of(&self, slot: Slot) -> PathBuf {
        self.path.join(slot.name)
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
