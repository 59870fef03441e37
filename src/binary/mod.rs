//! The machine code of programs: names its addresses. For x86-64 it finds the innermost loops too, describes them and makes
//! variants of them. It only reads files.

mod effects;
mod file;
mod loops;
mod module;
mod names;
mod patch;
mod reading;
mod rewrite;
mod slice;
mod source;
mod tape;
#[cfg(all(test, target_arch = "x86_64", target_os = "linux"))]
mod tests;
mod variants;

pub(crate) use self::file::is_for_another_processor;
pub(crate) use self::module::{DescribedLoop, Module, Place, by_offset};
pub(crate) use self::patch::{IMAGE_BYTES, patch};
pub(crate) use self::variants::{Change, Changes, Control, Variant, changes};
