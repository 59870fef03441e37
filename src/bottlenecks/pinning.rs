//! Makes answers on the processor that the waiting rank leaves free. Any other may belong to another rank, or share
//! its core with the children, which slows the quickest variants most.

/// This thread stays on one processor until this is dropped.
pub(super) struct Pinned {
    #[cfg(target_os = "linux")]
    allowed: libc::cpu_set_t,
}

#[cfg(target_os = "linux")]
impl Pinned {
    /// `None` if the thread may not go there.
    pub fn to(processor: u64) -> Option<Self> {
        // SAFETY: a set of zeros is empty, the processor's number fits a set, and each call gets the set's true size.
        unsafe {
            let mut allowed: libc::cpu_set_t = std::mem::zeroed();
            let mut only = allowed;
            let is_known = libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed) == 0;
            if !is_known || processor >= libc::CPU_SETSIZE as u64 || !libc::CPU_ISSET(processor as usize, &allowed) {
                return None;
            }
            libc::CPU_SET(processor as usize, &mut only);
            libc::sched_setaffinity(0, size_of_val(&only), &only);
            Some(Self { allowed })
        }
    }
}

#[cfg(target_os = "linux")]
impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the call gets the set's true size.
        unsafe { libc::sched_setaffinity(0, size_of_val(&self.allowed), &self.allowed) };
    }
}

#[cfg(not(target_os = "linux"))]
impl Pinned {
    pub fn to(_processor: u64) -> Option<Self> {
        None
    }
}
