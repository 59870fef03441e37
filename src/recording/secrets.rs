//! Masks what looks like a secret in a command, before that is stored.

use std::borrow::Cow;
use std::ffi::OsString;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::runtime::shell_word;

const MASK: &str = "xxxxx";
/// A shorter value could be any word of a command.
const MIN_SECRET_BYTES: usize = 6;
/// The name of an option or a variable that holds one. `max_tokens` does not.
const SURE_NAME: &str =
    r"[\w.-]*(?:passw(?:or)?d|passphrase|secret|token|credentials?|authorization|signature)(?:[_.-][\w.-]*)?";
/// The name of one that may.
const LIKELY_NAME: &str = r"[\w.-]*(?:pass|[_.-]pwd|[_.-]pat|(?:api|access|private|license|auth)[_-]?key)|(?:[\w.-]*[_.-])?(?:auth|sig)|[\w.]+_key";
/// These set a variable that the next word names, to the word after that.
const SETTERS: [&str; 4] = ["-env", "-genv", "-var", "-v"];
/// Within a word, such as the script of `sh -c`.
const VALUE: &str = r#"(?:(?:bearer|basic) +)?(?:"[^"]*"|'[^']*'|[^\s&;|]+)"#;

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("the patterns are constants, and tested")
}

static SURE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^(?:{SURE_NAME}|\w*(?:pass|_pwd))$")));
static LIKELY: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^(?:{SURE_NAME}|{LIKELY_NAME})$")));
/// In each, the secret is the second of three groups.
static INSIDE: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    let name = format!("(?:{SURE_NAME}|{LIKELY_NAME})");
    [
        pattern(r"(://[^/\s:@]*:)([^/\s]*)(@)"),
        pattern(r"(https?://)([^/\s:@]+)(@)"),
        pattern(r"((?:^|\s)(?:-u|--user)[ =][^\s:]*:)(\S+)()"),
        pattern(&format!(r#"((?:^|[^\w.-]){name}["']?(?:=|: *))({VALUE})()"#)),
        pattern(&format!(r"((?:^|\s)(?:-|(?:{}) +){name} +)({VALUE})()", SETTERS.join("|"))),
    ]
});

pub(super) fn is_surely_secret(name: &str) -> bool {
    SURE.is_match(name)
}

/// A short number is a parameter, as in `--pass 2`.
fn mask_of(value: &str) -> &str {
    if value.len() < MIN_SECRET_BYTES && value.parse::<f64>().is_ok() { value } else { MASK }
}

/// A text without the secrets that stand in it by their names, or in a URL.
pub(super) fn without_passwords(text: &str) -> String {
    let masked = |found: &Captures| format!("{}{}{}", &found[1], mask_of(&found[2]), &found[3]);
    INSIDE.iter().fold(text.to_owned(), |text, inside| inside.replace_all(&text, masked).into_owned())
}

fn masked_word(word: &str, known: &[String]) -> String {
    if let Some((name, value)) = word.split_once('=').filter(|(name, _)| LIKELY.is_match(name)) {
        return format!("{name}={}", mask_of(value));
    }
    known.iter().fold(without_passwords(word), |word, secret| word.replace(secret, MASK))
}

/// `known` are secrets that are masked wherever they stand.
fn masked(words: &[OsString], known: &[String]) -> Vec<String> {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let shown = |(place, word): (usize, &Cow<str>)| match &words[..place] {
        [.., option] if option.starts_with('-') && LIKELY.is_match(option) => mask_of(word).to_owned(),
        [.., option, name] if SETTERS.contains(&option.as_ref()) && LIKELY.is_match(name) => mask_of(word).to_owned(),
        [.., option]
            if matches!(option.as_ref(), "-u" | "--user")
                && let Some((user, _)) = word.split_once(':') =>
        {
            format!("{user}:{MASK}")
        }
        _ => masked_word(word, known),
    };
    words.iter().enumerate().map(shown).collect()
}

fn without_secrets(words: &[OsString]) -> Vec<String> {
    let variables = std::env::vars_os().filter(|(name, _)| is_surely_secret(&name.to_string_lossy()));
    let values = variables.filter_map(|(_, value)| value.into_string().ok());
    masked(words, &values.filter(|value| value.len() >= MIN_SECRET_BYTES).collect::<Vec<_>>())
}

/// A command as a shell would take it, without its secrets and those of the environment.
pub(crate) fn command_line(words: &[OsString]) -> String {
    without_secrets(words).iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// The first word that [`command_line`] changes, as it shows it.
pub(crate) fn first_masked(words: &[OsString]) -> Option<String> {
    without_secrets(words)
        .into_iter()
        .zip(words)
        .find(|(shown, word)| *shown != word.to_string_lossy())
        .map(|(shown, _)| shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(words: &[&str]) -> String {
        masked(&words.iter().map(OsString::from).collect::<Vec<_>>(), &["from-the-environment".to_owned()]).join(" ")
    }

    #[test]
    fn no_secret_is_left() {
        let commands: [&[&str]; 15] = [
            &["lmp", "-var", "password", "hunter2"],
            &["sh", "-c", "mpirun -genv DB_PASSWORD hunter2 ./app; curl -u me:hunter2"],
            &["https://ghp_hunter2@example.invalid/x"],
            &["SSHPASS=hunter2", "GITHUB_PAT=hunter2"],
            &["-u", "me:hunter2"],
            &["-x", "AWS_SECRET_ACCESS_KEY=hunter2"],
            &["--password=hunter2 hunter2"],
            &["--api-key", "hunter2"],
            &["-genv", "DB_PASS", "hunter2"],
            &["https://me:hunter2@example.invalid/in"],
            &["https://example.invalid/in?X-Amz-Signature=hunter2&sig=hunter2"],
            &["sh", "-c", "HF_TOKEN=hunter2 ./app --passwd 'hunter2 hunter2'; ./other -secret=hunter2"],
            &["-H", "Authorization: Bearer hunter2"],
            &["--export=ALL,OPENAI_KEY=hunter2"],
            &["--login=from-the-environment"],
        ];
        for words in commands {
            let line = of(words);
            assert!(line.contains(MASK) && !line.contains("hunter2") && !line.contains("environment"), "{line}");
        }
    }

    #[test]
    fn the_rest_of_a_command_stays() {
        let line = "mpirun -x HF_TOKEN ./app --max-tokens 5 --keys=3 --pass 2 --sig=0.1 PWD=/tmp -in in.secret_lab";
        assert_eq!(of(&line.split(' ').collect::<Vec<_>>()), line);
    }
}
