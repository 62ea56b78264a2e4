#![no_main]

tiletime_fuzz::target!(llvm);
