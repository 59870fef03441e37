//! Names the processor that a program ran on, which need not be the one that `record` runs on.

/// `facts` is the beginning of `/proc/cpuinfo`.
pub(super) fn name_in(facts: &str) -> Option<String> {
    let value = |wanted: &str| {
        let (_, value) = facts.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == wanted)?;
        Some(value.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|value| !value.is_empty())
    };
    // A virtual machine may give all of a maker's models one name.
    let model =
        value("cpu family").zip(value("model")).map(|(family, model)| format!(" (family {family}, model {model})"));
    let of_x86 = || Some(value("model name")? + &model.unwrap_or_default());
    let of_arm = || Some(format!("ARM implementer {}, part {}", value("CPU implementer")?, value("CPU part")?));
    of_arm().or_else(of_x86).or_else(|| value("cpu"))
}

#[cfg(test)]
mod tests {
    use super::name_in;

    #[test]
    fn each_family_has_its_own_lines() {
        let names = [
            "processor\t: 0\ncpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC  7763\n",
            "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd40\n",
            "processor\t: 0\ncpu\t\t: POWER9, altivec supported\n",
            "",
        ];
        let expected =
            ["AMD EPYC 7763 (family 25, model 1)", "ARM implementer 0x41, part 0xd40", "POWER9, altivec supported", ""];
        assert_eq!(names.map(|facts| name_in(facts).unwrap_or_default()), expected);
    }
}
