//! Chooses at run time between code for any processor and the same code compiled for a recent one.

/// Whether the processor has AVX2, and the instructions on bits that came with it.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

/// Runs `work`. What is inlined into it uses those instructions where they exist.
#[inline(always)]
pub(crate) fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has the features, as was just checked.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// Like [`widest`], and with AVX-512 where that exists. Only it multiplies and converts integers of 64 bits in vectors.
#[inline(always)]
pub(crate) fn widest_for_longs<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512dq") && is_x86_feature_detected!("avx512vl") {
        #[target_feature(enable = "avx512dq,avx512vl")]
        fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has the features, as was just checked.
        return unsafe { with_avx512(work) };
    }
    widest(work)
}
