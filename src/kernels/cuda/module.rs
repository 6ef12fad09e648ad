//! Gathers a program's kernels into one source.

use std::collections::HashMap;
use std::fmt::Write;

use super::layers::SQUARE;
use super::rows::{TILE, WAYS};
use super::{Call, THREADS};

const LIBRARY: [&str; 8] = [
    include_str!("source/step.cuh"),
    include_str!("source/numbers.cuh"),
    include_str!("source/lookup.cuh"),
    include_str!("source/rows.cuh"),
    include_str!("source/keys.cuh"),
    include_str!("source/products.cuh"),
    include_str!("source/images.cuh"),
    include_str!("source/attention.cuh"),
];

pub(crate) struct ModuleSource<'a> {
    pub text: String,
    names: HashMap<&'a str, String>,
}

impl<'a> ModuleSource<'a> {
    /// Calls that differ only in their arguments share a kernel.
    pub(crate) fn new(calls: impl Iterator<Item = &'a Call>) -> Self {
        let constants = format!(
            "constexpr unsigned THREADS = {THREADS}, TILE = {TILE}, WAYS = {WAYS}, SQUARE = {SQUARE};\n"
        );
        let mut source = Self {
            text: constants + &LIBRARY.join("\n"),
            names: HashMap::new(),
        };
        for call in calls {
            if !source.names.contains_key(&*call.body) {
                let (name, body) = (format!("{}_{}", call.name, source.names.len()), &call.body);
                let _ = write!(
                    source.text,
                    "\nextern \"C\" __global__ void __launch_bounds__(THREADS) {name}(Step* step, u64 launch, const u64* arguments) {{\n\
                     const Guard guard{{step, launch}};\n\
                     if (guard.follows_fault()) return;\n\
                     {body}\n}}\n"
                );
                source.names.insert(body, name);
            }
        }
        source
    }

    pub(crate) fn name(&self, call: &Call) -> &str {
        &self.names[&*call.body]
    }
}
