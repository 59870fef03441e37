//! The machine code of x86-64 programs: finds their innermost loops, and makes variants of those. It only reads files.

mod effects;
mod file;
mod loops;
mod patch;
mod rewrite;
mod slice;
mod source;
#[cfg(all(test, target_arch = "x86_64", target_os = "linux"))]
mod tests;
mod variants;

pub(crate) use self::file::{Binary, is_for_another_processor};
pub(crate) use self::loops::Loop;
pub(crate) use self::patch::{IMAGE_BYTES, patch};
pub(crate) use self::source::{DebugInfo, Source};
pub(crate) use self::variants::{Change, Variant, changes};
