//! Tests of the real binary, and of the library as another program sees it. They are one program, because linking DataFusion is slow.

mod alone;
mod analyses;
mod bindings;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod bottlenecks;
mod cases;
mod causality;
#[cfg(feature = "cluster")]
mod cluster;
mod collectives;
mod crashes;
mod disputes;
mod docs;
mod doubts;
mod evidence;
mod growth;
mod hotspots;
mod ingest;
mod lake;
mod layers;
mod library;
mod losses;
mod matching;
mod memory;
mod mpi;
mod otf2;
mod outputs;
mod plan;
mod probe;
mod prv;
mod record;
mod regions;
mod released;
mod remote;
mod repeats;
mod replay;
mod report;
mod sandbox;
mod series;
mod sql;
mod steps;
mod terminal;
mod threads;
mod training;
mod windows;
mod work;
