//! Tests of the real binary. They are one program, because linking DataFusion is slow.

mod analyses;
#[cfg(feature = "cluster")]
mod cluster;
mod crashes;
mod docs;
mod evidence;
mod ingest;
mod lake;
mod matching;
mod otf2;
mod outputs;
mod prv;
mod record;
mod remote;
mod repeats;
mod report;
mod sandbox;
mod sql;
mod work;
