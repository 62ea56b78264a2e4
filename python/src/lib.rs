//! The native module of the `tiletime` Python package.
