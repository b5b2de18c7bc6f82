//! The money that a run has moved, against its cap.

use std::sync::{Mutex, MutexGuard};

use rust_decimal::Decimal;

pub struct Spending {
    pub cap: Decimal,
    /// What the user can do about reaching the cap.
    remedy: &'static str,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    spent: Decimal,
    is_overspent: bool,
}

impl Spending {
    pub fn new(cap: Decimal, remedy: &'static str) -> Self {
        Self { cap, remedy, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic holds this lock")
    }

    /// Takes `amount` from what the run may spend, before the request that may pay it.
    pub fn spend(&self, amount: Decimal) -> Result<(), String> {
        let mut state = self.state();
        state.is_overspent = state.is_overspent || state.spent + amount > self.cap;
        if state.is_overspent {
            return Err(self.cap_reached());
        }
        state.spent += amount;
        Ok(())
    }

    /// Adds what turned out to be paid as well, or takes off what turned out not to be, whatever the cap.
    pub fn correct(&self, amount: Decimal) {
        self.state().spent += amount;
    }

    pub fn spent(&self) -> Decimal {
        self.state().spent
    }

    pub fn overspent(&self) -> Option<String> {
        self.state().is_overspent.then(|| self.cap_reached())
    }

    fn cap_reached(&self) -> String {
        format!("stopped at the cap of {} on money; {}", self.cap, self.remedy)
    }
}
