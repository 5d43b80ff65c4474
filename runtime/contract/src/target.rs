//! What a processor has, and what work costs on it.
