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
}

/// The probe takes seconds to compile, so all tests share one cache.
static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let cache = tempfile::Builder::new().prefix("burstlake-test-cache-").tempdir().unwrap().keep();
    std::fs::create_dir(cache.join("burstlake")).unwrap();
    open_to_all(&cache);
    open_to_all(&cache.join("burstlake"));
    cache
});

fn open_to_all(folder: &std::path::Path) {
    std::fs::set_permissions(folder, std::fs::Permissions::from_mode(0o777)).unwrap();
}

pub struct Rig {
    pub sandbox: Sandbox,
    /// Up to the number of ranks.
    pub launcher: String,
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
                Self::Open => macros.contains("OMPI_MAJOR_VERSION"),
            }
        };
        [if self == Self::Mpich { ".mpich" } else { ".openmpi" }, ""].into_iter().find(is_it)
    }

    /// A test that calls this is marked `#[ignore = "needs MPI"]`.
    pub fn rig(self) -> Rig {
        let suffix = self.suffix().unwrap_or_else(|| panic!("this test needs the mpicc of {self:?}"));
        let (mut sandbox, mpicc) = (Sandbox::new(), format!("mpicc{suffix}"));
        let variables = [
            ("MPICC", mpicc.as_str()),
            ("XDG_CACHE_HOME", CACHE.to_str().unwrap()),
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
        let flags = if self == Self::Mpich { "-launcher fork -hosts 127.0.0.1" } else { "--oversubscribe" };
        open_to_all(&sandbox.path(""));
        Rig { sandbox, launcher: format!("mpiexec{suffix} {flags}"), suffix }
    }

    pub fn with(self, program: &str) -> Rig {
        let rig = self.rig();
        rig.compile("mpicc", &format!("{program}.c"), &[]);
        rig
    }
}

impl Rig {
    /// The program is named after its source.
    #[track_caller]
    pub fn compile(&self, compiler: &str, source: &str, flags: &[&str]) {
        let mut compiler = self.program(&format!("{compiler}{}", self.suffix));
        compiler.args([&project(&format!("tests/mpi/{source}")), "-g", "-w", "-pthread", "-o"]);
        Outcome::of(compiler.arg(std::path::Path::new(source).file_stem().unwrap()).args(flags)).says(0, &[]);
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
                        exec 9<"$0" setpriv --reuid=65534 --regid=65534 --clear-groups /proc/self/fd/9 "$@""#;
        Outcome::of(self.program("sh").args(["-c", script, BINARY]).args(self.words(line)))
    }

    pub fn leftovers(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.path("")).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name.starts_with("burstlake-record-")).collect()
    }
}
