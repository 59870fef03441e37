//! Writes OTF2 archives: a copy of one with counters added, or a new one from a timeline.

mod communication;
mod copy;
mod counters;
mod definitions;
mod synthesis;

use std::io::Write;

pub(crate) use copy::copy;
pub(crate) use synthesis::Synthesis;

use super::chunks::HEADER_BYTES;
use super::codec::{BIG_ENDIAN, Encoder, LITTLE_ENDIAN};
use super::codes::{CHUNK_HEADER, END_MARKS, LONG_LENGTH, event, global};
use crate::store::{Location, Upload};
use crate::{Error, Result};

/// Room for what comes with a record's fields: a time, two codes with their lengths, and the end marks.
const FRAMING_BYTES: usize = 32;

/// The files of an archive in the making. Unless it is kept, they are deleted again.
#[derive(Default)]
pub(crate) struct Written(Vec<Location>);

impl Written {
    fn start(&mut self, file: Location) -> Upload {
        let upload = file.upload();
        self.0.push(file);
        upload
    }

    /// Writes the anchor, which makes the other files an archive.
    fn keep(mut self, anchor: &Location, content: Vec<u8>) -> Result<()> {
        anchor.write(content)?;
        self.0.clear();
        Ok(())
    }
}

impl Drop for Written {
    fn drop(&mut self) {
        // The failure that led here is the one to report.
        for file in &self.0 {
            let _ = file.delete();
        }
        if let Some(folder) = self.0.iter().find_map(|file| file.parent().disk_path()) {
            let _ = std::fs::remove_dir(folder);
        }
    }
}

/// Writes one file of events or definitions.
struct Chunks {
    upload: Upload,
    chunk: Encoder,
    chunk_bytes: usize,
    /// The time of the last event, if this chunk has said it.
    ticks: Option<u64>,
    /// Before this chunk, and in all. Definitions are not counted.
    earlier_events: u64,
    events: u64,
    records: u64,
}

impl Chunks {
    fn new(upload: Upload, chunk_bytes: u64, is_big_endian: bool) -> Self {
        Self {
            upload,
            chunk: Encoder::new(is_big_endian),
            chunk_bytes: chunk_bytes as usize,
            ticks: None,
            earlier_events: 0,
            events: 0,
            records: 0,
        }
    }

    fn encoder(&self) -> Encoder {
        Encoder::new(self.chunk.is_big_endian)
    }

    /// Starts a new chunk unless these bytes fit.
    fn reserve(&mut self, bytes: usize) -> Result<()> {
        let needed = HEADER_BYTES + bytes + FRAMING_BYTES;
        if needed > self.chunk_bytes {
            return Err(Error::FormatLimit("a record is too large for a chunk of OTF2".to_owned()));
        }
        if self.chunk.bytes.len() + needed > self.chunk_bytes {
            self.chunk.bytes.resize(self.chunk_bytes - HEADER_BYTES, 0);
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let order = if self.chunk.is_big_endian { BIG_ENDIAN } else { LITTLE_ENDIAN };
        let header = self.encoder().raw(&[CHUNK_HEADER, order]).fixed(self.earlier_events + 1, 8).fixed(self.events, 8);
        self.upload.write_all(&header.bytes)?;
        self.upload.write_all(&self.chunk.bytes)?;
        self.chunk.bytes.clear();
        self.ticks = None;
        self.earlier_events = self.events;
        Ok(())
    }

    fn append(&mut self, code: u8, fields: &[u8], has_length: bool) {
        let chunk = std::mem::take(&mut self.chunk).byte(code);
        let chunk = match fields.len() {
            _ if !has_length => chunk,
            length if length < usize::from(LONG_LENGTH) => chunk.byte(length as u8),
            length => chunk.byte(LONG_LENGTH).fixed(length as u64, 8),
        };
        self.chunk = chunk.raw(fields);
    }

    fn definition(&mut self, code: u8, fields: &[u8]) -> Result<()> {
        self.reserve(fields.len())?;
        self.append(code, fields, true);
        self.records += 1;
        Ok(())
    }

    fn string(&mut self, id: u64, text: &str) -> Result<()> {
        let fields = self.encoder().number(id).text(text);
        self.definition(global::STRING, &fields.bytes)
    }

    /// `attributes` are the fields of the event's attribute list, if it has one.
    fn event(&mut self, ticks: u64, code: u8, fields: &[u8], attributes: &[u8]) -> Result<()> {
        self.reserve(fields.len() + attributes.len())?;
        if self.ticks != Some(ticks) {
            self.ticks = Some(ticks);
            self.append(event::TIME, &self.encoder().fixed(ticks, 8).bytes, false);
        }
        if !attributes.is_empty() {
            self.append(event::ATTRIBUTES, attributes, true);
        }
        self.append(code, fields, !event::is_bare(code));
        self.events += 1;
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        self.chunk.bytes.extend(END_MARKS);
        self.flush()?;
        self.upload.finish()
    }
}
