//! Chips as data, and the cost formulas over them.
