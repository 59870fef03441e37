//! Gives every run of a series the same standard input.

use std::fs::File;
use std::io::{IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::process::{Child, Command, Stdio};

use tempfile::NamedTempFile;

use super::basis;

const BLOCK_BYTES: usize = 64 << 10;

pub(crate) enum Input {
    /// Each run reads on where the last has stopped, as from a terminal.
    Shared,
    /// Each run reads from this place.
    File(File, u64),
    /// The first run reads the pipe, and the others this copy of what it got.
    Pipe { copy: NamedTempFile, is_copied: bool },
}

impl Input {
    pub fn repeatable() -> std::io::Result<Self> {
        let mut file = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        if file.is_terminal() {
            return Ok(Self::Shared);
        }
        Ok(match file.stream_position() {
            Ok(start) => Self::File(file, start),
            Err(_) => Self::Pipe { copy: NamedTempFile::new()?, is_copied: false },
        })
    }

    /// What has come through a pipe cannot be seen again before the program runs.
    pub const PIPED: &str = "piped";

    /// Changes with what it holds. It is empty if that is nothing, or is typed.
    pub fn state(&mut self) -> std::io::Result<String> {
        match self {
            Self::File(file, start) if file.metadata()?.is_file() && file.metadata()?.len() > *start => {
                file.seek(SeekFrom::Start(*start))?;
                basis::state_of(file)
            }
            Self::Pipe { copy, .. } if copy.as_file().metadata()?.len() > 0 => Ok(Self::PIPED.to_owned()),
            _ => Ok(String::new()),
        }
    }

    pub(super) fn connect(&mut self, command: &mut Command) -> std::io::Result<()> {
        let stream = match self {
            Self::File(file, start) => {
                file.seek(SeekFrom::Start(*start))?;
                Stdio::inherit()
            }
            Self::Shared => Stdio::inherit(),
            Self::Pipe { copy, is_copied: true } => copy.reopen()?.into(),
            Self::Pipe { is_copied: false, .. } => Stdio::piped(),
        };
        command.stdin(stream);
        Ok(())
    }

    /// Starts to pass a pipe on. Nobody waits for that, because the pipe may never end.
    pub(super) fn feed(&mut self, child: &mut Child) -> std::io::Result<()> {
        let (Self::Pipe { copy, is_copied }, Some(mut program)) = (self, child.stdin.take()) else { return Ok(()) };
        let mut copy = copy.reopen()?;
        *is_copied = true;
        std::thread::spawn(move || -> std::io::Result<()> {
            let mut block = vec![0; BLOCK_BYTES];
            loop {
                let length = std::io::stdin().read(&mut block)?;
                if length == 0 {
                    return Ok(());
                }
                copy.write_all(&block[..length])?;
                program.write_all(&block[..length])?;
            }
        });
        Ok(())
    }
}
