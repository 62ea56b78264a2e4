//! The operations.

named_enum! {
    /// What a [`SimdStmt`](super::SimdStmt) does.
    pub enum SimdOp {
        /// Copies a register.
        Move = "vmov",
    }
}
