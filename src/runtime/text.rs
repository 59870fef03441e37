//! Keeps text from users and traces from being taken for anything else.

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
