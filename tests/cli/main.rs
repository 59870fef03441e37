//! Tests of the real binary, and of the library as another program sees it. They are one program, because linking DataFusion is slow.

mod analyses;
mod cases;
#[cfg(feature = "cluster")]
mod cluster;
mod collectives;
mod crashes;
mod docs;
mod evidence;
mod growth;
mod ingest;
mod lake;
mod layers;
mod library;
mod losses;
mod matching;
mod otf2;
mod outputs;
mod prv;
mod record;
mod regions;
mod remote;
mod repeats;
mod report;
mod sandbox;
mod sql;
mod threads;
mod work;
