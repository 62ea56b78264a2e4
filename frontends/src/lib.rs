//! Lowerings from compilers' output to programs.
