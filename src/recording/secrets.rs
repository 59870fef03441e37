//! Masks what looks like a secret in a command, before that is stored.

use std::ffi::OsString;
use std::sync::LazyLock;

use regex::Regex;

use crate::runtime::shell_word;

const MASK: &str = "xxxxx";
/// A shorter value could be any word of a command.
const MIN_SECRET_BYTES: usize = 6;
/// The name of an option or a variable that holds one. `max_tokens` and `keys` do not.
const NAME: &str = r"[\w.-]*(?:passw(?:or)?d|passphrase|secret|token|credentials?|authorization|signature|(?:api|access|private|license|auth)[_-]?key)(?:[_.-][\w.-]*)?|(?:[\w.-]*[_.-])?(?:pass|auth|sig)|[\w.-]*[_.-]pwd|[\w.]+_key";
/// Within a word, such as the script of `sh -c`.
const VALUE: &str = r#"(?:(?:bearer|basic) +)?(?:"[^"]*"|'[^']*'|[^\s&;|]+)"#;

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("the patterns are constants, and tested")
}

static WHOLE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^(?:{NAME})$")));
/// Each keeps its first group, and masks what follows up to its second.
static INSIDE: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        pattern(r"(://[^/\s:@]*:)[^/\s]*(@)"),
        pattern(&format!(r#"((?:^|[^\w.-])(?:{NAME})["']?(?:=|: *)){VALUE}()"#)),
        pattern(&format!(r"((?:^|\s)-(?:{NAME}) +){VALUE}()")),
    ]
});

pub(super) fn is_secret_name(name: &str) -> bool {
    WHOLE_NAME.is_match(name)
}

/// A text without the secrets that stand in it by their names, or in a URL.
pub(super) fn without_passwords(text: &str) -> String {
    let mask = format!("${{1}}{MASK}${{2}}");
    INSIDE.iter().fold(text.to_owned(), |text, inside| inside.replace_all(&text, &mask).into_owned())
}

fn masked_word(word: &str, known: &[String]) -> String {
    if let Some((name, _)) = word.split_once('=').filter(|(name, _)| is_secret_name(name)) {
        return format!("{name}={MASK}");
    }
    known.iter().fold(without_passwords(word), |word, secret| word.replace(secret, MASK))
}

/// `known` are secrets that are masked wherever they stand.
fn masked(words: &[OsString], known: &[String]) -> String {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    // MPICH's launcher takes a variable as -genv NAME VALUE, and Open MPI's takes -x NAME with no value.
    let is_value = |place: usize| match &words[..place] {
        [.., option] if option.starts_with('-') => is_secret_name(option),
        [.., option, name] => matches!(option.as_ref(), "-env" | "-genv") && is_secret_name(name),
        _ => false,
    };
    let shown = |place: usize| if is_value(place) { MASK.to_owned() } else { masked_word(&words[place], known) };
    (0..words.len()).map(|place| shell_word(&shown(place))).collect::<Vec<_>>().join(" ")
}

/// A command as a shell would take it, without its secrets and those of the environment.
pub(crate) fn command_line(words: &[OsString]) -> String {
    let variables = std::env::vars_os().filter(|(name, _)| is_secret_name(&name.to_string_lossy()));
    let values = variables.filter_map(|(_, value)| value.into_string().ok());
    masked(words, &values.filter(|value| value.len() >= MIN_SECRET_BYTES).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(words: &[&str]) -> String {
        masked(&words.iter().map(OsString::from).collect::<Vec<_>>(), &["from-the-environment".to_owned()])
    }

    #[test]
    fn no_secret_is_left() {
        let commands: [&[&str]; 10] = [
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
        let line = "mpirun -x HF_TOKEN ./app --max-tokens 5 --keys=3 --passes 2 --sigma=0.1 PWD=/tmp -in in.secret_lab";
        assert_eq!(of(&line.split(' ').collect::<Vec<_>>()), line);
    }
}
