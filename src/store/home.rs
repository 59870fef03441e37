//! Expands `~`, which a shell leaves alone in `--lake=~/lake`, in quotes and in most variables.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Room for one user's entry in the system's list.
const ENTRY_BYTES: usize = 16 << 10;

/// Puts the home folder in place of a leading `~` or `~USER`. As in a shell, the name of an unknown user stays.
pub(crate) fn with_home(path: &Path) -> PathBuf {
    let mut parts = path.components();
    let home = match parts.next().map(|first| first.as_os_str().as_bytes()) {
        Some(b"~") => std::env::home_dir(),
        Some([b'~', user @ ..]) => home_of(user),
        _ => None,
    };
    home.map_or_else(|| path.to_owned(), |home| home.components().chain(parts).collect())
}

fn home_of(user: &[u8]) -> Option<PathBuf> {
    let user = CString::new(user).ok()?;
    let mut entry = std::mem::MaybeUninit::uninit();
    let mut texts = vec![0; ENTRY_BYTES];
    let mut found = std::ptr::null_mut();
    // SAFETY: the call writes only to these three. `found` stays null or points to `entry`, which points into `texts`.
    let home = unsafe {
        libc::getpwnam_r(user.as_ptr(), entry.as_mut_ptr(), texts.as_mut_ptr(), texts.len(), &mut found);
        CStr::from_ptr(found.as_ref().filter(|entry| !entry.pw_dir.is_null())?.pw_dir)
    };
    Some(OsStr::from_bytes(home.to_bytes()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_leading_tilde_of_a_known_user_is_a_home() {
        let expanded = |path: &str| with_home(Path::new(path));
        assert_eq!(expanded("~/a/b"), std::env::home_dir().unwrap().join("a/b"));
        assert!(expanded("~root/a").is_absolute());
        for path in ["./~/a", "a/~", "~no such user/a", "a~", ""] {
            assert_eq!(expanded(path), Path::new(path));
        }
    }
}
