//! Turns a symbol into the name that its function has in the source.

use crate::formats::without_arguments;

/// The pieces and copies that a compiler makes of a function get its name, and so do its parallel regions.
pub(super) fn of_symbol(symbol: &str, has_fortran: bool) -> String {
    let unversioned = symbol.split('@').next().unwrap_or(symbol);
    let original = unversioned.split('.').next().filter(|original| !original.is_empty()).unwrap_or(unversioned);
    let demangled = || without_arguments(&addr2line::demangle_auto(original.into(), None)).to_owned();
    let name = of_fortran(original, has_fortran).unwrap_or_else(demangled);
    if name.is_empty() { symbol.to_owned() } else { name }
}

/// A procedure of a module is `module::procedure`.
fn of_fortran(symbol: &str, has_fortran: bool) -> Option<String> {
    let of_gnu = || symbol.strip_prefix("__")?.split_once("_MOD_");
    let of_llvm = || symbol.strip_prefix("_QM")?.split_once('P');
    let is_lower_case = !symbol.contains(|letter: char| letter.is_ascii_uppercase());
    let external = symbol.strip_suffix('_').filter(|_| has_fortran && is_lower_case && !symbol.starts_with('_'));
    match of_gnu().or_else(of_llvm).or_else(|| external?.split_once("_mp_")) {
        Some((module, procedure)) => Some(format!("{module}::{procedure}")),
        None => external.or(symbol.strip_prefix("_QP")).map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_named_as_in_its_source() {
        let cases = [
            ("_ZN9LAMMPS_NS7PairEAM7computeEii", "LAMMPS_NS::PairEAM::compute"),
            ("_Z5sweepPdi._omp_fn.0", "sweep"),
            ("solve.constprop.0.isra.0", "solve"),
            ("_ZNKSt8functionIFviEEclEi", "std::function<void (int)>::operator()"),
            ("_ZN1AlsEi", "A::operator<<"),
            ("__hydro_MOD_advect._omp_fn.1", "hydro::advect"),
            ("hydro_mp_advect_", "hydro::advect"),
            ("_QMhydroPadvect", "hydro::advect"),
            ("resid_._omp_fn.0", "resid"),
            ("MAIN__", "MAIN__"),
            (".omp_outlined..3", ".omp_outlined..3"),
            ("exp@@GLIBC_2.29", "exp"),
        ];
        for (symbol, name) in cases {
            assert_eq!(of_symbol(symbol, true), name);
        }
        assert_eq!(of_symbol("flush_", false), "flush_");
    }
}
