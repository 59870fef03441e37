//! Turns a symbol into the name that its function has in the source.

use cpp_demangle::{DemangleOptions, Symbol};

/// Which compiler's Fortran a file has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fortran {
    None,
    OfIntel,
    OfAnother,
}

impl Fortran {
    pub fn among(symbols: &[&str]) -> Self {
        let has = |beginning: &str| symbols.iter().any(|symbol| symbol.starts_with(beginning));
        if ["for_write_", "for_set_reentrancy"].into_iter().any(has) {
            Self::OfIntel
        } else if ["_gfortran_", "_FortranA", "MAIN__"].into_iter().any(has) {
            Self::OfAnother
        } else {
            Self::None
        }
    }
}

/// The pieces and copies that a compiler makes of a function get its name, and so do its parallel regions.
pub(super) fn of_symbol(symbol: &str, fortran: Fortran) -> String {
    let unversioned = symbol.split('@').next().filter(|name| !name.is_empty()).unwrap_or(symbol);
    let original = unversioned.split('.').next().filter(|original| !original.is_empty()).unwrap_or(unversioned);
    // Rust's symbols have dots within.
    let demangled = || of_cpp(original).or_else(|| of_cpp(unversioned));
    of_fortran(original, fortran).or_else(demangled).unwrap_or_else(|| original.to_owned())
}

fn of_cpp(symbol: &str) -> Option<String> {
    // A short name of C's could pass for a type.
    let mangled = Symbol::new(Some(symbol).filter(|symbol| symbol.starts_with("_Z"))?).ok()?;
    let name = mangled.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok()?;
    Some(name.trim_end_matches(" const").to_owned())
}

/// A procedure of a module is `module::procedure`.
fn of_fortran(symbol: &str, fortran: Fortran) -> Option<String> {
    let is_lower_case = !symbol.contains(|letter: char| letter.is_ascii_uppercase());
    let could_be_external = fortran != Fortran::None && is_lower_case && !symbol.starts_with('_');
    let external = symbol.strip_suffix('_').filter(|_| could_be_external);
    let of_gnu = || symbol.strip_prefix("__")?.split_once("_MOD_");
    let of_llvm = || symbol.strip_prefix("_QM")?.split_once('P');
    let of_intel = || external.filter(|_| fortran == Fortran::OfIntel)?.split_once("_mp_");
    match of_gnu().or_else(of_llvm).or_else(of_intel) {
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
            ("_Z4normI1AEDTcldtfp_1fEET_", "norm<A>"),
            ("_ZZ4mainENKUllE_clEl", "main::{lambda(long)#1}::operator()"),
            ("f", "f"),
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
            assert_eq!(of_symbol(symbol, Fortran::OfIntel), name);
        }
        assert_eq!(of_symbol("flush_", Fortran::None), "flush_");
        assert_eq!(of_symbol("calc_mp_energy_", Fortran::OfAnother), "calc_mp_energy");
    }
}
