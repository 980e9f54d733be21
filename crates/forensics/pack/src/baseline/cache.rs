//! A cache that threads share, within a fixed weight.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

struct Held<K, V> {
    entries: HashMap<K, Arc<V>>,
    weight: usize,
}

/// When it is full it starts again. A loop reads the same things lap after lap, in one order, so
/// evicting the oldest would do no better.
pub struct Cache<K, V, const CAPACITY: usize> {
    held: Mutex<Held<K, V>>,
}

impl<K, V, const CAPACITY: usize> Default for Cache<K, V, CAPACITY> {
    fn default() -> Self {
        Self {
            held: Mutex::new(Held {
                entries: HashMap::new(),
                weight: 0,
            }),
        }
    }
}

impl<K: Hash + Eq, V, const CAPACITY: usize> Cache<K, V, CAPACITY> {
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.lock().entries.get(key).cloned()
    }

    pub fn insert(&self, key: K, value: V, weight: usize) -> Arc<V> {
        let value = Arc::new(value);
        let mut held = self.lock();
        if held.weight + weight > CAPACITY {
            held.entries.clear();
            held.weight = 0;
        }
        if held.entries.insert(key, value.clone()).is_none() {
            held.weight += weight;
        }
        value
    }

    fn lock(&self) -> MutexGuard<'_, Held<K, V>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_never_holds_more_than_its_capacity() {
        let cache = Cache::<_, _, 10>::default();
        for key in 0..8 {
            cache.insert(key, key, 4);
            assert_eq!(cache.get(&key).as_deref(), Some(&key));
            assert!((0..8).filter_map(|key| cache.get(&key)).count() <= 2);
        }
    }
}
