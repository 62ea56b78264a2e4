//! End-to-end tests of the library and the command.

mod command;
mod files;
mod models;
mod ordering;
mod text;
