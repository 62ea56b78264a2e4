//! The simulated world: values, checks and time.

mod values;
