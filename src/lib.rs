//! A cycle-approximate simulator of tile NPUs.
