#![no_main]

tiletime_fuzz::target!(neuron_trace);
