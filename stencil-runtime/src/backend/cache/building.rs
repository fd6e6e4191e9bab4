//! Lets one thread at a time load or build an entry.

use super::Key;
use crate::background::without_drivers;
use std::sync::{Condvar, Mutex};

static KEYS: Mutex<Vec<Key>> = Mutex::new(Vec::new());
static RELEASED: Condvar = Condvar::new();

pub(super) struct Alone(Key);

impl Alone {
    pub fn with(key: Key) -> Alone {
        loop {
            let mut keys = KEYS.lock().unwrap();
            if !keys.contains(&key) {
                keys.push(key);
                return Alone(key);
            }
            // An exit may stop this thread for good when the wait ends, so it must hold nothing then.
            without_drivers(move || drop(RELEASED.wait(keys)));
        }
    }
}

impl Drop for Alone {
    fn drop(&mut self) {
        KEYS.lock().unwrap().retain(|key| *key != self.0);
        RELEASED.notify_all();
    }
}
