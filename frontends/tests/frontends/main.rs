//! The front ends, on output that the real compilers gave for the examples.

mod tir;
