//! Text for people: times in their units, and text from users and traces that is not taken for anything else.

/// Text with its control characters spelled out, so that it cannot steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && character != '\n' {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Text as one word of a shell command.
pub(crate) fn shell_word(text: &str) -> String {
    shell_escape::unix::escape(text.into()).into_owned()
}

/// Each with its nanoseconds, the largest first.
const TIME_UNITS: [(&str, f64); 3] = [("s", 1e9), ("ms", 1e6), ("µs", 1e3)];
/// From here on a time rounds up to the next unit.
const NEARLY_ONE: f64 = 0.9995;
const NS_PER_SECOND: u64 = 1_000_000_000;

/// A length of time with three digits, and no fraction of a nanosecond.
pub(crate) fn readable_time(ns: f64) -> String {
    let Some((unit, unit_ns)) = TIME_UNITS.into_iter().find(|(_, unit_ns)| ns.abs() >= NEARLY_ONE * unit_ns) else {
        return format!("{ns:.0} ns");
    };
    let amount = ns / unit_ns;
    let decimals = [100.0, 10.0].into_iter().filter(|limit| amount.abs() < NEARLY_ONE * limit).count();
    format!("{amount:.decimals$} {unit}")
}

/// A point in time with all its digits, since neighbours differ only in the last.
pub(crate) fn exact_time(ns: i64) -> String {
    let sign = if ns < 0 { "-" } else { "" };
    format!("{sign}{}.{:09} s", ns.unsigned_abs() / NS_PER_SECOND, ns.unsigned_abs() % NS_PER_SECOND)
}

/// Such as "1 run" or "3 runs".
pub(crate) fn counted(count: usize, thing: &str) -> String {
    if count == 1 { format!("1 {thing}") } else { format!("{count} {thing}s") }
}

/// A function's name for a table: without the arguments of its templates, and at last without its beginning.
pub(crate) fn short_name(name: &str) -> String {
    const MAX_LETTERS: usize = 60;
    if name.chars().count() <= MAX_LETTERS {
        return name.to_owned();
    }
    let mut depth = 0usize;
    let mut letters = Vec::new();
    for letter in name.chars() {
        depth = depth.saturating_sub(usize::from(letter == '>'));
        if depth == 0 {
            letters.push(letter);
            letters.extend((letter == '<').then_some('…'));
        }
        depth += usize::from(letter == '<');
    }
    if letters.len() > MAX_LETTERS {
        letters.splice(..=letters.len() - MAX_LETTERS, ['…']);
    }
    letters.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_its_end() {
        let arguments = "Grid<double, 3>, ".repeat(5);
        assert_eq!(short_name(&format!("void solver::sweep<{arguments}int>")), "void solver::sweep<…>");
        let nested = short_name(&format!("{}sweep", "outer::".repeat(20)));
        assert!(nested.starts_with('…') && nested.ends_with("::sweep") && nested.chars().count() == 60, "{nested}");
        assert_eq!(short_name("Tile<3>::sweep"), "Tile<3>::sweep");
    }

    #[test]
    fn a_time_takes_the_unit_that_gives_it_three_digits() {
        let times = [0.0, 999.0, 1234.0, 99_990.0, 999_900.0, -2.5e7, 3.6e12].map(readable_time);
        assert_eq!(times, ["0 ns", "999 ns", "1.23 µs", "100 µs", "1.00 ms", "-25.0 ms", "3600 s"]);
        assert_eq!([1_000_000_007, -5].map(exact_time), ["1.000000007 s", "-0.000000005 s"]);
    }
}
