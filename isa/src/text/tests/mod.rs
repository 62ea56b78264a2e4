mod errors;
mod generate;
mod manual;
mod meaning;
mod round_trip;

use crate::Program;

fn parsed(source: &str) -> Program {
    super::parse(source, "test.tile").unwrap_or_else(|error| panic!("{error}\n{source}"))
}
