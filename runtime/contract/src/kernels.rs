//! Each kernel's limits, layout of weights and scratch.
