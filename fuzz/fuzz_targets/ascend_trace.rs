#![no_main]

tiletime_fuzz::target!(ascend_trace);
