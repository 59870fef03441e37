//! What a person sees in a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::process::{Child, Stdio};
use std::ptr::null_mut;

use crate::sandbox::Sandbox;

const WIDTH: u16 = 70;

/// A command that runs on a terminal.
struct Terminal {
    child: Child,
    terminal: File,
}

impl Terminal {
    fn open(sandbox: &Sandbox, args: &[&str]) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        let size = libc::winsize { ws_row: 50, ws_col: WIDTH, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the pointers are valid, and each new descriptor gets one owner.
        let (terminal, theirs) = unsafe {
            assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), (&raw const size).cast_mut()), 0);
            libc::fcntl(theirs, libc::F_SETFD, libc::FD_CLOEXEC);
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        let mut command = sandbox.command(args);
        let errors = if args == ["sql"] { theirs.try_clone().unwrap().into() } else { Stdio::null() };
        command.env("TERM", "xterm").stdin(theirs.try_clone().unwrap()).stdout(theirs).stderr(errors);
        Self { child: command.spawn().unwrap(), terminal }
    }

    fn all(mut self) -> String {
        let mut shown = Vec::new();
        // A terminal whose program has ended gives an error.
        let _ = self.terminal.read_to_end(&mut shown);
        assert!(self.child.wait().unwrap().success());
        String::from_utf8(shown).unwrap()
    }

    fn read_until(&mut self, ending: &str) -> String {
        let mut shown = Vec::new();
        while !shown.ends_with(ending.as_bytes()) {
            let mut byte = [0];
            self.terminal.read_exact(&mut byte).unwrap();
            shown.extend(byte);
        }
        String::from_utf8_lossy(&shown).into_owned()
    }

    /// What is printed after the line, until the next prompt.
    fn answer(&mut self, line: &str) -> String {
        self.terminal.write_all(format!("{line}\r").as_bytes()).unwrap();
        self.read_until("\n");
        self.read_until("burstlake> ")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[test]
fn the_prompt_completes_describes_fits_and_turns_rows_on_their_side() {
    let sandbox = Sandbox::merged();
    let mut prompt = Terminal::open(&sandbox, &["sql"]);
    prompt.read_until("burstlake> ");
    assert!(prompt.answer("SELECT max(rank) AS top FROM mpi_ev\t;").contains("| 3 "));
    assert!(prompt.answer("SELECT * FROM merged LIMIT 1;").contains("more columns did not fit"));
    assert!(prompt.answer(".help").contains("\\d NAME"));
    assert!(prompt.answer("\\d threads").contains("| node   | text |"));
    assert!(prompt.answer("\\d thread").contains("the nearest: threads"));
    assert!(prompt.answer("\\d").contains("critical_path (view)"));
    prompt.answer("\\x");
    assert!(prompt.answer("SELECT 1 AS one, 2500 AS wait_ns;").contains("one     | 1\r\nwait_ns | 2.50 µs"));
}

#[test]
fn results_fit_the_width_and_a_footer_names_what_is_left_out() {
    let mut sandbox = Sandbox::merged();
    let everything = ["sql", "SELECT * FROM merged LIMIT 10"];
    sandbox.variables.push(("COLUMNS".to_owned(), "200".to_owned()));
    assert!(sandbox.ok(&everything).out.lines().nth(1).unwrap().ends_with("| confidence |"));
    for command in
        [&everything[..], &["info"], &["validate"], &["hotspots"], &["waits"], &["efficiency"], &["patterns"]]
    {
        let out = Terminal::open(&sandbox, command).all();
        assert!(out.lines().all(|line| line.chars().count() <= WIDTH.into()), "{out}");
    }
    assert!(Terminal::open(&sandbox, &everything).all().contains("more columns did not fit: "));
    Terminal::open(&sandbox, &[&everything[..], &["-o", "all.txt"]].concat()).all();
    assert!(sandbox.read("all.txt").contains("confidence"));
}

#[test]
fn times_have_units_for_people_and_stay_nanoseconds_for_programs() {
    let sandbox = Sandbox::merged();
    let query = "SELECT 1234567 AS useful_ns, 1234567 AS begin_ns, 1234567 AS loads_per_ns, 1234567 AS bytes";
    assert!(sandbox.ok(&["sql", query]).out.contains("| 1.23 ms   | 0.001234567 s | 1234567      | 1234567 |"));
    assert_eq!(sandbox.rows(query), "1234567,1234567,1234567,1234567");
    let scaled =
        sandbox.ok(&["sql", "SELECT max(duration_ns), max(duration_ns) / 1000 FROM (SELECT 5000 AS duration_ns)"]).out;
    assert!(scaled.contains("| 5.00 µs ") && scaled.contains("| 5 "), "{scaled}");
}
