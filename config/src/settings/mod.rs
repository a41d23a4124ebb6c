//! `settings.jsonc`. To add a setting, give it a field in `values` and an entry in `catalogue`.

mod budgets;
mod catalogue;
mod edit;
mod load;
mod near_miss;
mod parse;
mod values;

pub use self::{
    budgets::{BUDGETS, Budget, BudgetPeriod},
    catalogue::{Setting, SettingKind},
    edit::{ChangeError, WrittenSetting, change_settings, no_such_setting, written_settings},
    values::{AlertSettings, DiagnosticsSettings, MemorySettings, SettingFault, Settings},
};
