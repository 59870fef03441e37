//! Turns one definition of the probe's records into Rust's types, and into the text of the probe's `records.h`.

pub(super) const RECORD_BYTES: usize = 64;
const TEXT_BYTES: usize = 32;

/// A record as it lies in a file, in the machine's byte order. It begins with its kind.
#[derive(Clone, Copy)]
pub(super) struct Entry(pub [u8; RECORD_BYTES]);

impl Entry {
    pub fn kind(&self) -> i32 {
        Field::read(&self.0)
    }
}

/// A name or a piece of a longer text, filled up with zeros.
#[derive(Clone, Copy)]
pub(super) struct Text([u8; TEXT_BYTES]);

impl Text {
    pub fn bytes(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    pub fn as_str(&self) -> &str {
        std::str::from_utf8(self.bytes()).unwrap_or_default()
    }
}

pub(super) trait Field {
    /// From the beginning of `bytes`.
    fn read(bytes: &[u8]) -> Self;

    #[cfg(test)]
    fn in_c(name: &str) -> String;
}

macro_rules! integer_fields {
    ($($rust:ty => $c:literal),*) => {$(
        impl Field for $rust {
            fn read(bytes: &[u8]) -> Self {
                Self::from_ne_bytes(bytes.as_chunks().0[0])
            }

            #[cfg(test)]
            fn in_c(name: &str) -> String {
                format!("{} {name}", $c)
            }
        }
    )*};
}

integer_fields!(i32 => "int32_t", u32 => "uint32_t", i64 => "int64_t");

impl<const COUNT: usize> Field for [i64; COUNT] {
    fn read(bytes: &[u8]) -> Self {
        std::array::from_fn(|place| i64::read(&bytes[place * size_of::<i64>()..]))
    }

    #[cfg(test)]
    fn in_c(name: &str) -> String {
        format!("int64_t {name}[{COUNT}]")
    }
}

impl Field for Text {
    fn read(bytes: &[u8]) -> Self {
        Self(bytes.as_chunks().0[0])
    }

    #[cfg(test)]
    fn in_c(name: &str) -> String {
        format!("char {name}[{TEXT_BYTES}]")
    }
}

/// Defines numbers that both sides know. In C they are one `enum`.
macro_rules! constants {
    ($rust:ty: $($(#[doc = $doc:literal])* $name:ident = $value:literal,)*) => {
        $($(#[doc = $doc])* #[allow(dead_code, reason = "only the probe needs some")] pub const $name: $rust = $value;)*

        #[cfg(test)]
        pub(super) fn in_c() -> String {
            use crate::formats::probe::layout::c;
            let lines = [$(c::comment(&[$($doc),*], c::INDENT) + &c::constant(stringify!($name), $value)),*];
            format!("enum {{\n{}}};\n", lines.concat())
        }
    };
}

/// Defines a type for each layout of record. A field is `name: type = offset in bytes`.
macro_rules! records {
    ($(
        $(#[doc = $doc:literal])*
        $name:ident as $c_name:ident { $($(#[doc = $field_doc:literal])* $field:ident: $rust:ty = $offset:literal,)* }
    )*) => {
        $(
            $(#[doc = $doc])*
            #[derive(Clone, Copy)]
            pub(super) struct $name {
                $($(#[doc = $field_doc])* pub $field: $rust,)*
            }

            impl From<&Entry> for $name {
                fn from(entry: &Entry) -> Self {
                    Self { $($field: Field::read(&entry.0[$offset..]),)* }
                }
            }
        )*

        #[cfg(test)]
        fn records_in_c() -> String {
            use crate::formats::probe::layout::c;
            [$(c::comment(&[$($doc),*], "") + &c::record(stringify!($c_name), &[$(c::Member {
                comment: c::comment(&[$($field_doc),*], c::INDENT),
                declaration: <$rust>::in_c(stringify!($field)),
                bytes: $offset..$offset + size_of::<$rust>(),
            }),*])),*].join("\n")
        }
    };
}

pub(super) use {constants, records};

#[cfg(test)]
pub(super) mod c {
    use std::ops::Range;

    use super::RECORD_BYTES;

    pub const INDENT: &str = "    ";

    pub struct Member {
        pub comment: String,
        pub declaration: String,
        pub bytes: Range<usize>,
    }

    pub fn comment(lines: &[&str], indent: &str) -> String {
        lines.iter().map(|line| format!("{indent}/*{line} */\n")).collect()
    }

    pub fn constant(name: &str, value: i64) -> String {
        format!("{INDENT}{name} = {value},\n")
    }

    /// Every byte is in some member, so that an initialiser sets it to 0.
    pub fn record(name: &str, members: &[Member]) -> String {
        let gap = |from: usize, to: usize| match to - from {
            0 => String::new(),
            bytes => format!("{INDENT}char unused_{from}[{bytes}];\n"),
        };
        let mut text = format!("typedef struct {{\n{INDENT}int32_t kind;\n");
        let mut end = size_of::<i32>();
        for Member { comment, declaration, bytes } in members {
            text += &format!("{}{comment}{INDENT}{declaration};\n", gap(end, bytes.start));
            end = bytes.end;
        }
        text += &format!("{}}} {name};\n", gap(end, RECORD_BYTES));
        text + &format!("_Static_assert(sizeof({name}) == RECORD_BYTES, \"the compiler has added padding\");\n")
    }
}
