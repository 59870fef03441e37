//! Checks the names of counters that a user gives, and spells them as tracers want them.

use crate::model::MAX_COUNTERS;
use crate::runtime::unknown_name;
use crate::{Error, Result};

const PRESET_PREFIX: &str = "PAPI_";
/// The presets of PAPI 7.0, less their prefix.
const PRESETS: &str = "\
    BRU_IDL BR_CN BR_INS BR_MSP BR_NTK BR_PRC BR_TKN BR_UCN BTAC_M CA_CLN CA_INV CA_ITV CA_SHR CA_SNP CSR_FAL \
    CSR_SUC CSR_TOT DP_OPS FAD_INS FDV_INS FMA_INS FML_INS FNV_INS FPU_IDL FP_INS FP_OPS FP_STAL FSQ_INS FUL_CCY \
    FUL_ICY FXU_IDL HW_INT INT_INS L1_DCA L1_DCH L1_DCM L1_DCR L1_DCW L1_ICA L1_ICH L1_ICM L1_ICR L1_ICW L1_LDM \
    L1_STM L1_TCA L1_TCH L1_TCM L1_TCR L1_TCW L2_DCA L2_DCH L2_DCM L2_DCR L2_DCW L2_ICA L2_ICH L2_ICM L2_ICR \
    L2_ICW L2_LDM L2_STM L2_TCA L2_TCH L2_TCM L2_TCR L2_TCW L3_DCA L3_DCH L3_DCM L3_DCR L3_DCW L3_ICA L3_ICH \
    L3_ICM L3_ICR L3_ICW L3_LDM L3_STM L3_TCA L3_TCH L3_TCM L3_TCR L3_TCW LD_INS LST_INS LSU_IDL MEM_RCY MEM_SCY \
    MEM_WCY PRF_DM REF_CYC RES_STL SP_OPS SR_INS STL_CCY STL_ICY SYC_INS TLB_DM TLB_IM TLB_SD TLB_TL TOT_CYC \
    TOT_IIS TOT_INS VEC_DP VEC_INS VEC_SP";

/// A counter's name from a user, as tracers want it: one word, and a preset of PAPI in upper case.
pub(crate) fn spelled(name: &str) -> Result<String> {
    let name = name.trim();
    if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err(Error::Usage(format!("'{name}' is no counter: a counter's name is one word")));
    }
    // What follows a colon qualifies the event, and has its own case.
    let (event, qualifiers) = name.split_at(name.find(':').unwrap_or(name.len()));
    let upper = event.to_ascii_uppercase();
    Ok(if upper.starts_with(PRESET_PREFIX) { upper + qualifiers } else { name.to_owned() })
}

pub(crate) fn check_count(count: usize) -> Result<()> {
    let cause = format!("{count} counters are too many: {MAX_COUNTERS} are the limit");
    if count > MAX_COUNTERS { Err(Error::Usage(cause)) } else { Ok(()) }
}

/// Warns of a name that begins like a preset of PAPI and is none.
pub(crate) fn doubt_of_preset(name: &str) -> Option<String> {
    let event = name.split(':').next().filter(|event| event.starts_with(PRESET_PREFIX))?;
    let presets: Vec<String> = PRESETS.split(' ').map(|preset| format!("{PRESET_PREFIX}{preset}")).collect();
    let is_preset = presets.iter().any(|preset| preset == event);
    (!is_preset).then(|| unknown_name("PAPI preset", event, presets.iter().map(String::as_str)).to_string())
}
