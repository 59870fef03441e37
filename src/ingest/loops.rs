//! The columns of `loops`, and those by which other tables name a loop.

use crate::binary::DescribedLoop;
use crate::columnar::{Columns, constant, flags, floats, ints, longs, texts};

pub(crate) fn identities(run: &str, loops: &[&DescribedLoop]) -> Columns {
    vec![
        ("run", constant(run, loops.len())),
        ("function", texts(loops, |own| own.source.functions.first().map(String::as_str))),
        ("file", texts(loops, |own| own.source.file.as_deref())),
        ("line", ints(loops, |own| own.source.line?.try_into().ok())),
        ("module", texts(loops, |own| Some(&own.module))),
        ("address", longs(loops, |own| Some(own.code.address() as i64))),
    ]
}

pub(crate) fn columns(run: &str, loops: &[&DescribedLoop]) -> Columns {
    let readings: Vec<_> = loops.iter().map(|own| &own.reading).collect();
    let callees: Vec<String> = readings.iter().map(|own| own.callees.join(", ")).collect();
    let descriptions: Vec<String> = readings.iter().map(|own| own.description()).collect();
    let mut columns = identities(run, loops);
    columns.extend([
        ("instructions", ints(&readings, |own| Some(own.instructions as i32))),
        ("loads", ints(&readings, |own| Some(own.loads as i32))),
        ("stores", ints(&readings, |own| Some(own.stores as i32))),
        ("flops", ints(&readings, |own| Some(own.flops as i32))),
        ("vector_bits", ints(&readings, |own| Some(own.vector_bits? as i32))),
        ("scalar_share", floats(&readings, |own| own.scalar_share())),
        ("divisions", ints(&readings, |own| Some(own.divisions as i32))),
        ("gathers", ints(&readings, |own| Some(own.gathers as i32))),
        ("branches", ints(&readings, |own| Some(own.branches as i32))),
        ("has_reduction", flags(&readings, |own| own.has_reduction)),
        ("callees", texts(&callees, |own| Some(own.as_str()).filter(|own| !own.is_empty()))),
        ("description", texts(&descriptions, |own| Some(own))),
    ]);
    columns
}
