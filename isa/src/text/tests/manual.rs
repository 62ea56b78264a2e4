//! The manual agrees with the code.

use super::parsed;
use crate::{BinaryOp, Named, UnaryOp};

const MANUAL: &str = include_str!("../../../../docs/reference/tile-language.md");

#[test]
fn every_function_is_listed() {
    let names = UnaryOp::NAMES.iter().chain(BinaryOp::NAMES);
    let missing: Vec<_> = names.filter(|name| !MANUAL.contains(&format!("`{name}`"))).collect();
    assert!(missing.is_empty(), "the manual does not list {missing:?}");
}

#[test]
fn every_listing_parses() {
    let listings: Vec<_> = MANUAL.split("```tile").skip(1).collect();
    assert!(!listings.is_empty());
    for listing in listings {
        parsed(listing.split("```").next().unwrap());
    }
}
