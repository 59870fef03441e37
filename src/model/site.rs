//! Takes a site apart: `post (comm.c:89) < main (app.c:12)`.

/// The innermost first.
pub(crate) fn frames(site: &str) -> impl Iterator<Item = &str> {
    site.split(" < ")
}

/// A frame's function, and its file and line if it has them.
pub(crate) fn parts(frame: &str) -> (&str, Option<&str>) {
    let split = frame.strip_suffix(')').and_then(|frame| frame.rsplit_once(" ("));
    split.map_or((frame, None), |(function, place)| (function, Some(place)))
}
