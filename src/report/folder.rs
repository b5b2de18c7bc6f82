//! The output folder: cleared of an earlier run's files, then filled with this one's, each atomically.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::{Overview, junit, stored};
use crate::model::CaseReport;

type Format = fn(&Overview, &mut dyn Write) -> io::Result<()>;

/// The JSON comes first, since the others can be rendered from it.
const FORMATS: [(&str, Format); 2] =
    [("report.json", |overview, out| stored::write(overview.report, out)), ("junit.xml", junit::write)];

const CERTIFICATE: &str = "certificate.json";

pub struct Folder {
    pub path: PathBuf,
}

/// Readers see the old file or the whole new one, never a part.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let attempt = || -> io::Result<()> {
        // Opened as any new file is, so that it gets ordinary permissions and not a temporary file's.
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        let mut out = BufWriter::with_capacity(64 << 10, file.as_file_mut());
        write(&mut out)?;
        out.into_inner()?;
        file.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

impl Folder {
    /// Makes the folder, proves that it can be written to, and removes an earlier run's reports.
    pub fn prepare(path: &Path) -> anyhow::Result<Self> {
        let usable = std::fs::create_dir_all(path).and_then(|()| tempfile::tempfile_in(path));
        usable.with_context(|| format!("cannot write reports in {}", path.display()))?;
        for name in FORMATS.iter().map(|format| format.0).chain([CERTIFICATE]) {
            remove(&path.join(name))?;
        }
        Ok(Self { path: path.to_owned() })
    }

    pub fn write(&self, overview: &Overview) -> anyhow::Result<()> {
        FORMATS
            .iter()
            .try_for_each(|(name, write)| write_atomically(&self.path.join(name), |out| write(overview, out)))
    }

    pub(super) fn reproduction(&self, _case: &CaseReport) -> Option<String> {
        None
    }

    pub(super) fn contents(&self) -> String {
        format!("{} (junit.xml, report.json)", self.path.display())
    }
}

fn remove(path: &Path) -> anyhow::Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot remove the earlier {}", path.display()))
        }
        _ => Ok(()),
    }
}
