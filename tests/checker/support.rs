//! Runs the binary in a folder of its own, and starts small servers for it.

use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::Mutex;
use std::time::Duration;

use retrysafe::model::{CaseReport, Kind, Report, Verdict};
use retrysafe::sandbox::{Options, Sandbox};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};

pub struct Cli {
    pub folder: TempDir,
    pub command: Command,
}

pub struct Ran {
    pub code: i32,
    /// Standard output, then standard error.
    pub text: String,
    pub folder: TempDir,
}

/// `words` is split at spaces.
pub fn retrysafe(words: &str) -> Cli {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_retrysafe"));
    command.env_clear().current_dir(folder.path()).args(words.split_whitespace());
    // The demo's own watch is short already.
    if !words.starts_with("demo") {
        command.env("RETRYSAFE_WATCH", "300ms");
    }
    Cli { folder, command }
}

impl Cli {
    pub fn arg(mut self, arg: impl AsRef<str>) -> Self {
        self.command.arg(arg.as_ref());
        self
    }

    pub fn var(self, name: &str, value: &str) -> Self {
        self.arg("--var").arg(format!("{name}={value}"))
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn vars(self, vars: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        vars.into_iter()
            .fold(self, |cli, (name, value)| cli.env(&format!("RETRYSAFE_{}", name.to_uppercase()), &value))
    }

    pub fn against(self, sandbox: &Sandbox) -> Self {
        self.env("RETRYSAFE_BASE_URL", sandbox.url()).vars(sandbox.credentials())
    }

    /// Credentials that only a server of the test's own making accepts.
    pub fn at(self, url: &str) -> Self {
        let vars = ["tenant", "api_key", "agent_id", "agent_api_key"]
            .map(|name| (name, format!("canary/{name}+7Qz=")));
        self.env("RETRYSAFE_BASE_URL", url).vars(vars).env("RETRYSAFE_TENANT", "acme")
    }

    pub fn file(self, name: &str, text: &str) -> Self {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        self
    }

    pub fn run(mut self) -> Ran {
        Ran::of(self.command.output().unwrap(), self.folder)
    }
}

impl Ran {
    pub fn of(output: Output, folder: TempDir) -> Self {
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Self { code: output.status.code().unwrap(), text, folder }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.text);
        self
    }

    /// Line breaks and indents in the output count as one space.
    fn flowing(&self) -> String {
        self.text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.flowing().contains(words), "no `{words}` in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn says_once(self, words: &str) -> Self {
        assert_eq!(self.flowing().matches(words).count(), 1, "`{words}` in:\n{}", self.text);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("reports").join(name)
    }

    pub fn report(&self) -> Report {
        serde_json::from_slice(&std::fs::read(self.path("report.json")).unwrap()).unwrap()
    }

    /// The kinds of all breaches, each once.
    pub fn kinds(&self) -> Vec<Kind> {
        let breaches = self.report().cases.into_iter().flat_map(|case| case.judgement.breaches);
        breaches.map(|breach| breach.kind).collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// The cases with this verdict, without the suite's name.
    pub fn cases(&self, verdict: Verdict) -> Vec<String> {
        let short = |case: &CaseReport| format!("{}::{}", case.resource, case.rule);
        self.report().cases.iter().filter(|case| case.judgement.verdict == verdict).map(short).collect()
    }
}

pub fn sandbox(faults: &[&str], variations: &[&str]) -> Sandbox {
    Sandbox::start(options(faults, variations)).unwrap()
}

/// Whatever is late in it, is late by a fifth of a second.
pub fn quick_sandbox(faults: &[&str], variations: &[&str]) -> Sandbox {
    Sandbox::start(Options { lag: Duration::from_millis(200), ..options(faults, variations) }).unwrap()
}

pub fn options(faults: &[&str], variations: &[&str]) -> Options {
    Options {
        faults: faults.iter().map(|name| name.parse().unwrap()).collect(),
        variations: variations.iter().map(|name| name.parse().unwrap()).collect(),
        ..Options::default()
    }
}

/// Runs mostly wait, so a few at a time fit on any machine. Returns the complaints.
pub fn side_by_side<T: Send>(jobs: Vec<T>, check: impl Fn(T) -> Option<String> + Sync) -> Vec<String> {
    let (jobs, complaints) = (Mutex::new(jobs), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                while let Some(job) = { jobs.lock().unwrap().pop() } {
                    let complaint = check(job);
                    complaints.lock().unwrap().extend(complaint);
                }
            });
        }
    });
    complaints.into_inner().unwrap()
}

/// A loopback server that stops when it is dropped.
pub struct Server {
    pub url: String,
    runtime: tokio::runtime::Runtime,
}

impl Server {
    fn listening<F: Future<Output: Send> + Send + 'static>(serve: impl FnOnce(TcpListener) -> F) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), runtime };
        server.runtime.spawn(serve(listener));
        server
    }

    pub fn raw<F: Future<Output = std::io::Result<()>> + Send + 'static>(
        handle: impl Fn(TcpStream) -> F + Send + 'static,
    ) -> Self {
        Self::listening(|listener| async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(handle(stream));
            }
        })
    }

    pub fn http(router: axum::Router) -> Self {
        Self::listening(|listener| axum::serve(listener, router).into_future())
    }
}

/// An authority, and a server's and a client's certificate from it.
pub struct Pki {
    pub ca: String,
    pub tls: retrysafe::sandbox::Tls,
    /// The certificate and its key.
    pub client: (String, String),
}

impl Pki {
    pub fn new() -> Self {
        let mut authority = rcgen::CertificateParams::new(vec![]).unwrap();
        authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        authority.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
        let issuer =
            rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap()).unwrap();
        let issue = |name: &str| {
            let key = rcgen::KeyPair::generate().unwrap();
            let certificate =
                rcgen::CertificateParams::new(vec![name.to_owned()]).unwrap().signed_by(&key, &issuer);
            (certificate.unwrap().pem(), key.serialize_pem())
        };
        let ((cert, key), ca) = (issue("127.0.0.1"), issuer.pem());
        let tls = retrysafe::sandbox::Tls {
            cert_pem: cert.into(),
            key_pem: key.into(),
            client_ca_pem: Some(ca.clone().into()),
        };
        Self { ca, tls, client: issue("client") }
    }

    pub fn trusted_by(&self, cli: Cli) -> Cli {
        cli.file("ca.pem", &self.ca).arg("--ca-cert=ca.pem")
    }

    pub fn identifies(&self, cli: Cli) -> Cli {
        let cli = cli.file("client.pem", &self.client.0).file("client.key", &self.client.1);
        cli.arg("--client-cert=client.pem").arg("--client-key=client.key")
    }
}
