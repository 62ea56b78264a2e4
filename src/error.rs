//! Why a kernel did not get to run.

use std::path::{Path, PathBuf};

use tiletime_frontends::LowerError;
use tiletime_isa::Unsupported;
use tiletime_models::ModelError;
use tiletime_sim::LaunchError;

/// Why a kernel did not get to run. The faults of one that did are findings.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A kernel or tensor file is malformed. Each line of the text gives a place and a cause.
    #[error("{0}")]
    Malformed(String),
    /// The arguments do not fit the kernel, or go past a limit.
    #[error("{0}")]
    Argument(String),
    /// The chip is unknown, or its model file malformed.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The kernel is valid, but uses something that is not modelled.
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    /// A file or folder gives no trace or profile of the vendor's.
    #[error(transparent)]
    Vendor(#[from] tiletime_traces::profilers::VendorError),
    /// A file cannot be read or written.
    #[error("cannot {action} {}: {cause}", path.display())]
    File {
        /// What was tried, as a verb.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: std::io::Error,
    },
    /// The option `cancel` was set.
    #[error("the launch was cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn file(action: &'static str, path: &Path, cause: std::io::Error) -> Error {
        Error::File { action, path: path.to_owned(), cause }
    }

    pub(crate) fn malformed<E: ToString>(errors: &[E]) -> Error {
        Error::Malformed(errors.iter().map(E::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl From<LowerError> for Error {
    fn from(error: LowerError) -> Error {
        match error {
            LowerError::Unsupported(unsupported) => Error::Unsupported(unsupported),
            malformed => Error::malformed(&[malformed]),
        }
    }
}

impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Error {
        match error {
            LaunchError::Cancelled => Error::Cancelled,
            invalid => Error::Argument(invalid.to_string()),
        }
    }
}
