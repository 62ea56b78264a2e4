//! Results of runs, and the forms in which people read them.
