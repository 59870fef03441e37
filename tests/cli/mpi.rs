//! A sandbox with a program of `tests/mpi`, for one MPI. Its ranks talk through shared memory, and its launcher on loopback.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::sandbox::{BINARY, Outcome, Sandbox, project};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mpi {
    Mpich,
    Open,
    /// MPICH 4.3 or later, and Open MPI 5. Each is a folder within [`NEWER_MPIS`].
    NewMpich,
    Open5,
}

const NEWER_MPIS: &str = "BURSTLAKE_TEST_NEWER_MPIS";

/// The probe takes seconds to compile, so all tests share one cache. An ordinary user has another within it.
static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let cache = tempfile::Builder::new().prefix("burstlake-test-cache-").tempdir().unwrap().keep();
    open_to_all(&cache);
    cache
});

fn open_to_all(folder: &std::path::Path) {
    std::fs::set_permissions(folder, std::fs::Permissions::from_mode(0o777)).unwrap();
}

pub struct Rig {
    pub sandbox: Sandbox,
    /// Up to the number of ranks.
    pub launcher: String,
    /// What comes before and after the names of its commands.
    prefix: String,
    suffix: &'static str,
}

impl std::ops::Deref for Rig {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Mpi {
    /// What its commands end in. Debian has several MPIs side by side.
    fn suffix(self) -> Option<&'static str> {
        let is_it = |suffix: &&str| {
            let mut mpicc = Command::new(format!("mpicc{suffix}"));
            let macros = mpicc.args(["-E", "-dM", "-include", "mpi.h", "-xc", "/dev/null"]).output();
            let macros = macros.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
            match self {
                Self::Mpich => macros.contains("MPICH_VERSION") && !macros.contains("#define MPI_VERSION 3"),
                _ => macros.contains("OMPI_MAJOR_VERSION"),
            }
        };
        [if self == Self::Mpich { ".mpich" } else { ".openmpi" }, ""].into_iter().find(is_it)
    }

    /// A test that calls this is marked `#[ignore = "needs MPI"]`.
    pub fn rig(self) -> Rig {
        let newer = |name: &str| format!("{}/{name}", std::env::var(NEWER_MPIS).expect(NEWER_MPIS));
        let (home, suffix) = match self {
            Self::NewMpich => (Some(newer("mpich")), ""),
            Self::Open5 => (Some(newer("openmpi")), ""),
            _ => (None, self.suffix().unwrap_or_else(|| panic!("this test needs the mpicc of {self:?}"))),
        };
        let prefix = home.as_ref().map(|home| format!("{home}/bin/")).unwrap_or_default();
        let (mut sandbox, mpicc) = (Sandbox::new(), format!("{prefix}mpicc{suffix}"));
        if let Some(home) = &home {
            sandbox.variables.push(("PATH".to_owned(), format!("{home}/bin:{}", std::env::var("PATH").unwrap())));
            sandbox.variables.push(("LD_RUN_PATH".to_owned(), format!("{home}/lib")));
        }
        let variables = [
            ("MPICC", mpicc.as_str()),
            ("XDG_CACHE_HOME", CACHE.to_str().unwrap()),
            ("OMPI_CC", "cc"),
            ("MPICH_CC", "cc"),
            ("FI_TCP_IFACE", "lo"),
            ("UCX_TLS", "self,posix"),
            ("HYDRA_IFACE", "lo"),
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_pml", "ob1"),
            ("OMPI_MCA_btl", "self,vader"),
            ("OMPI_MCA_oob_tcp_if_include", "lo"),
            ("OMPI_MCA_mpi_yield_when_idle", "1"),
            ("OMPI_MCA_orte_tmpdir_base", &sandbox.path("").display().to_string()),
        ];
        sandbox.variables.extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let flags = if matches!(self, Self::Mpich | Self::NewMpich) {
            "-launcher fork -hosts 127.0.0.1"
        } else {
            "--oversubscribe"
        };
        open_to_all(&sandbox.path(""));
        let mut launcher = format!("{prefix}mpiexec{suffix} {flags}");
        if self == Self::Open5 {
            // It refuses to use loopback, so it gets a network of its own that leads nowhere.
            let network = "ip link set lo up && ip link add own type veth peer name other && \
                           ip address add 10.0.0.1/24 dev own && ip link set own up && ip link set other up";
            let script = format!("#!/bin/sh\nexec unshare -rn sh -c '{network} && exec \"$@\"' sh {launcher} \"$@\"");
            sandbox.write("mpiexec", script);
            open_to_all(&sandbox.path("mpiexec"));
            launcher = "./mpiexec".to_owned();
        }
        Rig { sandbox, launcher, prefix, suffix }
    }

    pub fn with(self, program: &str) -> Rig {
        let rig = self.rig();
        rig.compile("mpicc", &format!("{program}.c"), &[]);
        rig
    }
}

impl Rig {
    /// For programs without MPI, as on a machine that has none. Teams have three threads, which sleep while they wait.
    pub fn without_mpi() -> Self {
        let mut rig = Self { sandbox: Sandbox::new(), launcher: String::new(), prefix: String::new(), suffix: "" };
        rig.set_variable("MPICC", "no-mpicc");
        rig.set_variable("XDG_CACHE_HOME", CACHE.to_str().unwrap());
        rig.with_teams()
    }

    pub fn with_teams(mut self) -> Self {
        self.set_variable("OMP_NUM_THREADS", "3");
        self.set_variable("OMP_WAIT_POLICY", "passive");
        self
    }

    /// Builds a source of `tests/openmp` as `app`, or as what the words name. They begin with the compiler.
    #[track_caller]
    pub fn build(&self, words: &str, source: &str) {
        let (compiler, flags) = words.split_once(' ').unwrap_or((words, ""));
        let suffix = if compiler == "mpicc" { self.suffix } else { "" };
        let mut compiler = self.program(&format!("{compiler}{suffix}"));
        compiler.args([&project(&format!("tests/openmp/{source}")), "-g", "-w", "-pthread", "-o", "app"]);
        Outcome::of(compiler.args(flags.split_whitespace())).says(0, &[]);
    }

    /// The program is named after its source.
    #[track_caller]
    pub fn compile(&self, compiler: &str, source: &str, flags: &[&str]) {
        let mut compiler = self.program(&format!("{}{compiler}{}", self.prefix, self.suffix));
        compiler.args([&project(&format!("tests/mpi/{source}")), "-g", "-w", "-pthread", "-o"]);
        Outcome::of(compiler.arg(std::path::Path::new(source).file_stem().unwrap()).args(flags)).says(0, &[]);
    }

    /// Compiles a library of this name, and gives its path.
    pub fn library(&self, source: &str, name: &str, flags: &[&str]) -> String {
        self.compile("mpicc", source, &[&["-shared", "-fPIC", "-Wl,--as-needed"], flags].concat());
        std::fs::rename(self.path(source).with_extension(""), self.path(name)).unwrap();
        self.path(name).display().to_string()
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.sandbox.variables.push((name.to_owned(), value.to_owned()));
    }

    /// Runs a line of the shell, in which `$0` is burstlake and `MPIEXEC` the launcher.
    pub fn shell(&self, line: &str) -> Outcome {
        Outcome::of(self.program("sh").args(["-c", &line.replace("MPIEXEC", &self.launcher), BINARY]))
    }

    /// `record` with these words, in which `MPIEXEC` stands for the launcher.
    pub fn words(&self, line: &str) -> Vec<String> {
        format!("record {line}").replace("MPIEXEC", &self.launcher).split(' ').map(str::to_owned).collect()
    }

    pub fn record(&self, line: &str) -> Outcome {
        Outcome::of(self.program(BINARY).args(self.words(line)))
    }

    /// The same as an ordinary user, who may not be allowed into the binary's folder.
    pub fn record_unprivileged(&self, line: &str) -> Outcome {
        let script = r#"[ "$(id -u)" = 0 ] || exec "$0" "$@"
                        export XDG_CACHE_HOME="$XDG_CACHE_HOME/ordinary"
                        exec 9<"$0" setpriv --reuid=65534 --regid=65534 --clear-groups /proc/self/fd/9 "$@""#;
        Outcome::of(self.program("sh").args(["-c", script, BINARY]).args(self.words(line)))
    }

    pub fn leftovers(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.path("")).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name.starts_with("burstlake-record-")).collect()
    }
}
