//! What a run did that the model's own format calls an error.

use core::fmt;

/// What a model's last run did that its own format calls an error. The run still gave a defined
/// result, but probably not a useful one.
///
/// The model's `faults()` gives this. It costs nothing in a model that can have none.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Faults(u8);

/// In the order of their bits, which the compiler's `Fault` has too.
const NAMES: [&str; 3] = ["index_out_of_range", "reached_max_trips", "shape_mismatch"];

impl Faults {
    /// Whether there was any fault.
    pub const fn any(self) -> bool {
        self.0 != 0
    }

    /// Whether an index was out of range, or a category unknown. A read then took the nearest
    /// element, and a scattered write was skipped.
    pub const fn index_out_of_range(self) -> bool {
        self.0 & 1 != 0
    }

    /// Whether `max_trips` ended a loop that would have gone on.
    pub const fn reached_max_trips(self) -> bool {
        self.0 & 2 != 0
    }

    /// Whether an input asked for another shape than the model was compiled for.
    pub const fn shape_mismatch(self) -> bool {
        self.0 & 4 != 0
    }
}

impl fmt::Debug for Faults {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let found = NAMES.iter().enumerate().filter(|(bit, _)| self.0 >> bit & 1 != 0);
        f.debug_set().entries(found.map(|(_, name)| name)).finish()
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Faults {
    fn format(&self, f: defmt::Formatter) {
        defmt::write!(
            f,
            "index_out_of_range: {=bool}, reached_max_trips: {=bool}, shape_mismatch: {=bool}",
            self.index_out_of_range(),
            self.reached_max_trips(),
            self.shape_mismatch(),
        );
    }
}

/// The faults of the byte that generated code keeps.
pub const fn faults(bits: u8) -> Faults {
    Faults(bits)
}
