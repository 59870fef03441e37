use crate::{Result, engine::Engine, lake::Snapshot};
#[derive(Clone, Copy)]
pub(crate) enum View {}
impl View {
    pub const ALL: [Self; 0] = [];
    pub fn name(self) -> &'static str {
        ""
    }
    pub fn needs_merge(self) -> bool {
        true
    }
}
pub(crate) fn define(_: &Engine, _: &Snapshot, _: View, _: &mut Vec<String>) -> Result<()> {
    Ok(())
}
pub(crate) fn declare_all(_: &Engine, _: &Snapshot) -> Result<()> {
    Ok(())
}
