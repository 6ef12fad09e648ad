//! Saving where a run is, and making sure that it is the same run that goes on.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::run::State;
use super::start::Start;
use super::{Error, Result, Training};
use crate::Trainer;
use crate::data::Windows;
use crate::formats::Archive;

/// Rises whenever equal settings would no longer give an equal run.
const RUN_VERSION: u32 = 3;
const BEST: &str = "best.";

/// When and where a run saves itself.
#[derive(Clone, Debug)]
pub struct Checkpoints {
    /// The file. It stays when the run ends, so remove it once the model is saved.
    pub path: PathBuf,
    /// The time from the end of one save to the start of the next.
    pub every: Duration,
    /// Whether to go on from the file if it exists. Otherwise its being there is an error.
    pub resume: bool,
    /// Once this is set, the run saves after its next step and ends with [`Error::Stopped`].
    pub stop: Arc<AtomicBool>,
}

impl Training {
    /// Makes the run save checkpoints, and perhaps start from one.
    pub fn keep_checkpoints(&mut self, checkpoints: Checkpoints) -> Result<()> {
        if !checkpoints.resume && checkpoints.path.exists() {
            return Err(Error::Unfinished(checkpoints.path));
        }
        self.checkpoints = Some(checkpoints);
        Ok(())
    }

    /// Where the checkpoint's run was, if there is one.
    pub(super) fn saved_state(&self) -> Result<Option<State>> {
        let Some(Checkpoints { path, .. }) = self.checkpoints.as_ref().filter(|c| c.path.exists())
        else {
            return Ok(None);
        };
        let saved = Trainer::checkpoint_metadata(path)?;
        let differs = |(part, value): &(&str, Value)| saved["run"][part] != *value;
        if let Some((part, _)) = self.fingerprint()?.into_iter().find(differs) {
            let path = path.clone();
            return Err(Error::OtherRun { path, part });
        }
        let state = State::deserialize(&saved["state"]);
        state.map(Some).map_err(|_| Error::Damaged(path.clone()))
    }

    /// Fails unless every rank is about to make the same run, from the same point.
    pub(super) fn agree(&self, state: &Option<State>) -> Result<()> {
        let Some(ranks) = &self.ranks else {
            return Ok(());
        };
        for (part, value) in self
            .fingerprint()?
            .into_iter()
            .chain([("the checkpoint", json!(state))])
        {
            ranks.agree(part, crc32fast::hash(value.to_string().as_bytes()).into())?;
        }
        Ok(())
    }

    /// Whether `flag` is set here or on any other rank.
    pub(super) fn anywhere(&self, flag: bool) -> Result<bool> {
        Ok(self
            .ranks
            .as_ref()
            .map_or(Ok(flag), |ranks| ranks.any(flag))?)
    }

    /// All that the result depends on, by the names that a message gives it. Causes come first.
    fn fingerprint(&self) -> Result<[(&'static str, Value); 15]> {
        let (recipe, windows) = (&self.recipe, &self.supply.windows);
        let design = self.design.store()?.metadata;
        Ok([
            ("its release of scull", json!(RUN_VERSION)),
            ("the training rows", json!(windows.checksum())),
            (
                "--valid",
                json!(self.validation.as_ref().map(Windows::checksum)),
            ),
            ("--from", json!(self.start.as_ref().map(Start::checksum))),
            ("--window", json!(windows.reading().window)),
            ("--decimal", json!(windows.reading().decimal)),
            ("--date-order", json!(windows.reading().date_order)),
            ("the label or weight", design["label"].clone()),
            ("the columns' kinds", design["columns"].clone()),
            ("--model", design["architecture"].clone()),
            ("--epochs", json!(recipe.epochs)),
            ("--batch", json!(recipe.batch)),
            ("--keys", json!(recipe.keys)),
            ("--shards", json!(recipe.shards)),
            ("--seed", json!(recipe.seed)),
        ])
    }
}

impl Checkpoints {
    pub(super) fn save(
        &self,
        training: &Training,
        trainer: &Trainer,
        state: &State,
        best: &Archive,
    ) -> Result<()> {
        let best = best
            .tensors
            .iter()
            .map(|(name, tensor)| (format!("{BEST}{name}"), tensor.clone()));
        let extra = Archive {
            metadata: json!({"run": Value::from_iter(training.fingerprint()?), "state": state}),
            tensors: best.collect(),
        };
        Ok(trainer.checkpoint(&self.path, &extra)?)
    }

    /// Puts `trainer` back as it was, and returns the best epoch's weights.
    pub(super) fn restore(&self, trainer: &mut Trainer) -> Result<Archive> {
        let tensors = trainer.resume(&self.path)?.tensors.into_iter();
        let best =
            tensors.filter_map(|(name, tensor)| Some((name.strip_prefix(BEST)?.into(), tensor)));
        Ok(Archive {
            tensors: best.collect(),
            ..Archive::default()
        })
    }
}
