//! The forms behind the seams: harnesses, graders, proposers and whatever else a pack adds.
//!
//! `main` fills one registry, and a suite carries it to every stage. A stage asks for the type that
//! it defines, so no crate has to know the crates that extend it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// Values by their type, in the order in which they were added. Cheap to clone.
#[derive(Clone, Default)]
pub struct Registry(Vec<Arc<dyn Any + Send + Sync>>);

impl Registry {
    pub fn add<T: Any + Send + Sync>(&mut self, form: T) {
        self.0.push(Arc::new(form));
    }

    pub fn all<T: Any>(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter_map(|form| form.downcast_ref())
    }

    /// The one that was added last.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.all().last()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Registry of {} forms", self.0.len())
    }
}
