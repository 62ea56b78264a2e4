//! AscendNPU-IR's final HIVM to programs.

pub mod library;
