//! How the files of a trace are named.

use super::Location;

/// Longer endings first.
const ENDINGS: [&str; 4] = [".prv.gz", ".prv", ".otf2", ".probe"];

impl Location {
    /// The file's name less its ending as a trace, if it has one.
    pub fn trace_stem(&self) -> Option<&str> {
        let name = self.name();
        ENDINGS.iter().find_map(|ending| {
            let (stem, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
            end.eq_ignore_ascii_case(ending).then_some(stem)
        })
    }

    /// What the names of a trace's other files begin with.
    pub fn stem(&self) -> &str {
        self.trace_stem().unwrap_or_else(|| self.name().trim_end_matches(".gz").trim_end_matches(".pack"))
    }

    pub fn beside(&self, extension: &str) -> Self {
        self.parent().child(&format!("{}.{extension}", self.stem()))
    }

    /// The folder of an OTF2 archive's events.
    pub fn archive_folder(&self) -> Self {
        self.parent().child(self.stem())
    }

    /// Whether writing here would change a trace: any file that it has, or would have if it were there.
    pub fn is_part_of(&self, trace: &Self) -> bool {
        let is_beside = |extension: &str| {
            self.is_same_file(&trace.beside(extension)) || self.is_same_file(&trace.beside(&extension.to_uppercase()))
        };
        let is_neighbour = |extensions: &[&str]| {
            extensions.contains(&self.extension().as_str()) && self.parent().is_same_file(&trace.parent())
        };
        let is_side_file = match trace.extension().as_str() {
            "otf2" => {
                let folder = trace.archive_folder();
                let is_thumbnail = is_neighbour(&["thumb"]) && self.name().starts_with(trace.stem());
                let is_in_folder = self.is_within(&folder) || self.is_linked_from(&folder);
                is_beside("def") || is_beside("marker") || is_thumbnail || is_in_folder
            }
            "probe" => is_neighbour(&["rank", "comms", "log"]) || self.is_linked_from(&trace.parent()),
            "pack" => false,
            _ => is_beside("pcf") || is_beside("row"),
        };
        is_side_file || self.is_same_file(trace)
    }

    /// In lower case.
    pub fn extension(&self) -> String {
        self.name().rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default()
    }

    /// Whether a link in this folder on the disk leads here.
    fn is_linked_from(&self, folder: &Self) -> bool {
        let Some(target) = self.disk_path().and_then(|path| path.canonicalize().ok()) else { return false };
        let Some(entries) = folder.disk_path().and_then(|path| path.read_dir().ok()) else { return false };
        let mut links = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        links.any(|link| link.path().canonicalize().is_ok_and(|path| path == target))
    }
}
