//! Tests of the real binary. They are one program, because linking DataFusion is slow.

mod crashes;
mod ingest;
mod lake;
mod matching;
mod otf2;
mod outputs;
mod prv;
mod remote;
mod sandbox;
mod sql;
