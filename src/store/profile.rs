//! The settings of the AWS tools: variables first, then the chosen profile in the shared files.

use std::collections::HashMap;

use ini::{Ini, ParseOption, Properties};

use super::with_home;
use crate::{Error, Result};

/// The keys of a section. One that is indented below `s3 =` is `s3.KEY`.
type Section = HashMap<String, String>;

const S3_ENDPOINT: &str = "s3.endpoint_url";

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(super) struct Profile {
    keys: Section,
    /// The shared configuration file, which also holds the sections that a profile refers to.
    config: Ini,
}

impl Profile {
    pub fn load() -> Result<Self> {
        let chosen = variable("AWS_PROFILE").or_else(|| variable("AWS_DEFAULT_PROFILE"));
        let name = chosen.as_deref().unwrap_or("default");
        let config = shared_file("AWS_CONFIG_FILE", "config")?;
        let credentials = shared_file("AWS_SHARED_CREDENTIALS_FILE", "credentials")?;
        let mut keys = Section::new();
        for file in [&config, &credentials] {
            keys.extend(section(file, &[name]).into_iter().flatten());
            keys.extend(section(file, &["profile", name]).into_iter().flatten());
        }
        if keys.is_empty() && chosen.is_some() && variable("AWS_ACCESS_KEY_ID").is_none() {
            let cause = format!("the AWS profile '{name}' is in neither the credentials nor the config file");
            return Err(Error::Refused(cause));
        }
        Ok(Self { keys, config })
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.keys.get(key).cloned()
    }

    pub fn region(&self) -> Option<String> {
        variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION")).or_else(|| self.get("region"))
    }

    /// What is set for S3 goes before what is set for all services. `None` is AWS's own endpoint.
    pub fn s3_endpoint(&self) -> Result<Option<String>> {
        let ignore = variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS").or(self.get("ignore_configured_endpoint_urls"));
        if ignore.is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
            return Ok(None);
        }
        if let Some(url) = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"].into_iter().find_map(variable) {
            return Ok(Some(url));
        }
        let for_s3 = self.services()?.remove(S3_ENDPOINT).or(self.get(S3_ENDPOINT));
        Ok(for_s3.or(self.get("endpoint_url")))
    }

    /// The `[services NAME]` that the profile names, if it names one.
    fn services(&self) -> Result<Section> {
        let Some(name) = self.get("services") else { return Ok(Section::new()) };
        let absent = || Error::Refused(format!("the AWS profile names [services {name}], which the config file lacks"));
        section(&self.config, &["services", &name]).ok_or_else(absent)
    }
}

/// Empty if the file is not there.
fn shared_file(path_variable: &str, name: &str) -> Result<Ini> {
    let path = variable(path_variable).map(|path| with_home(path.as_ref()).display().to_string());
    let path = path.or_else(|| Some(format!("{}/.aws/{name}", variable("HOME")?)));
    let Some(path) = path.filter(|path| std::path::Path::new(path).is_file()) else { return Ok(Ini::new()) };
    let options =
        ParseOption { enabled_escape: false, enabled_preserve_key_leading_whitespace: true, ..ParseOption::default() };
    let text = std::fs::read_to_string(&path).map_err(|cause| Error::file(&path, cause))?;
    // The parser would drop the indent of the key after a comment.
    let is_comment = |line: &&str| line.trim_start().starts_with(['#', ';']);
    let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().filter(|line| !is_comment(line)).collect();
    // The parser's own message could quote a secret.
    Ini::load_from_str_opt(&lines.join("\n"), options).map_err(|_| Error::file(&path, "not a readable INI file"))
}

/// The section whose title is these words.
fn section(file: &Ini, words: &[&str]) -> Option<Section> {
    let wanted = words.join(" ");
    let is_wanted = |title: &str| title.replace(['"', '\''], "").split_whitespace().eq(wanted.split_whitespace());
    file.iter().find(|(title, _)| title.is_some_and(is_wanted)).map(|(_, properties)| with_nesting(properties))
}

fn with_nesting(properties: &Properties) -> Section {
    let mut keys = Section::new();
    // The last key that had no value, and how far it was indented.
    let mut parent: Option<(String, usize)> = None;
    for (indented, value) in properties {
        let key = indented.trim_start().to_lowercase();
        let indent = indented.chars().take_while(|character| character.is_whitespace()).count();
        parent.take_if(|(_, parent_indent)| indent <= *parent_indent);
        match &parent {
            None if value.is_empty() => parent = Some((key, indent)),
            Some(_) if value.is_empty() => {}
            Some((parent, _)) => keys.extend([(format!("{parent}.{key}"), value.to_owned())]),
            None => keys.extend([(key, value.to_owned())]),
        }
    }
    keys
}
