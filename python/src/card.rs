//! What a card keeps between launches, and the estimated times of operators.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use tiletime::{OperatorRates, OperatorWork, Span};

use crate::Chip;
use crate::annotations::named;
use crate::options::Options;

/// An allocation's number, an offset there and a length.
pub type SpanArgument = (u64, u64, u64);

/// An operator's class, its type of element, its elements and its flops.
type WorkArgument = (String, String, u64, u64);

pub fn span((allocation, start, length): SpanArgument) -> Span {
    Span { allocation, start, end: start.saturating_add(length) }
}

/// `traffic` is the bytes that it reads, those of them that L2 holds, and those that it writes.
fn work(given: WorkArgument, traffic: (u64, u64, u64)) -> PyResult<OperatorWork> {
    let ((class, dtype, elements, flops), (read, cached, written)) = (given, traffic);
    Ok(OperatorWork {
        class: named(&class)?,
        dtype: named(&dtype)?,
        elements,
        flops,
        read,
        cached,
        written,
    })
}

#[derive(Default)]
#[pyclass(frozen, module = "tiletime._native")]
pub struct Card(pub Mutex<tiletime::Card>);

#[pymethods]
impl Card {
    #[new]
    fn new() -> Card {
        Card::default()
    }

    /// The estimated µs of an operator, which also moves `scattered` bytes outside its spans.
    fn operate(
        &self,
        chip: &Chip,
        options: &Options,
        given: WorkArgument,
        scattered: u64,
        reads: Vec<SpanArgument>,
        writes: Vec<SpanArgument>,
    ) -> PyResult<Option<f64>> {
        let [reads, writes] =
            [reads, writes].map(|spans| spans.into_iter().map(span).collect::<Vec<_>>());
        let mut card = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(card.operate(&chip.0, &options.0, work(given, (scattered, 0, 0))?, &reads, &writes))
    }
}

/// The estimated µs of an operator with the chip's own rates, or with `rates` in their place.
#[pyfunction]
#[pyo3(signature = (chip, given, traffic, rates=None))]
pub fn estimate_us(
    chip: &Chip,
    given: WorkArgument,
    traffic: (u64, u64, u64),
    rates: Option<[f64; 3]>,
) -> PyResult<Option<f64>> {
    let work = work(given, traffic)?;
    Ok(match rates {
        Some([start_us, cycles, memory_slowdown]) => {
            chip.0.estimate_us_with(&work, &OperatorRates { start_us, cycles, memory_slowdown })
        }
        None => chip.0.estimate_us(&work),
    })
}
