//! Adds up the gradients of several batches before one update.
//!
//! A dense gradient is added to a pending one in place. Rows are fetched, and appended to a pending
//! list that has room for each batch's.

use super::store::Store;
use super::trainer::Stage;
use super::updates::Trained;
use crate::compile::WeightMap;
use crate::error::ensure;
use crate::executor::{Outputs, ParallelExecutor};
use crate::graph::Type;
use crate::graph::op::{Role, Weight};
use crate::optim::{Optimizer, Reach, Row, add_update};
use crate::passes::selected_rows;
use crate::{Bags, DType, Feed, Init, Result, Trainer, Variable};

/// Marks an unused entry of a pending list. All its bytes are the same.
const NO_ROW: i64 = -1;

pub(super) struct Accumulation {
    /// Runs the update.
    pub executor: ParallelExecutor,
    /// For each gradient that is rows: the blocks of its pending rows and of their slices.
    lists: Vec<[usize; 2]>,
    /// The blocks of the pending gradients that are dense.
    sums: Vec<usize>,
    limit: usize,
    batches: usize,
    total_weight: f64,
}

fn pending_name(parameter: &str, part: &str) -> String {
    format!("{parameter}/(pending{part})")
}

/// Makes room for `batches` gradients like `gradient`, and returns their sum.
pub(super) fn pending<'g>(
    trained: &Trained,
    gradient: Variable<'g>,
    batches: usize,
) -> Variable<'g> {
    let graph = gradient.graph();
    let room = |part, initial: f64, ty| {
        graph.weight(
            Weight::new(
                &pending_name(&trained.name, part),
                Role::Pending,
                Init::Constant(initial),
            ),
            ty,
        )
    };
    let Some(rows) = gradient.distinct_rows() else {
        return room("", 0.0, gradient.ty());
    };
    let most = rows.dim(0);
    let length = graph.ir().bound(most).saturating_mul(batches);
    let rows = room(" rows", NO_ROW as f64, Type::dense(DType::I64, [length]));
    let slices = room(
        " slices",
        0.0,
        Type::dense(gradient.dtype(), (length, gradient.dim(1))),
    );
    selected_rows(
        trained.parameter(graph),
        vec![(Bags::single(rows).padding(NO_ROW), slices)],
    )
}

/// Adds a dense gradient to what is pending.
pub(super) fn add_to_pending<'g>(trained: &Trained, pending: Variable<'g>, gradient: Variable<'g>) {
    struct Sum;

    impl Optimizer for Sum {
        fn learning_rate(&self) -> f64 {
            1.0
        }

        fn reach(&self) -> Reach {
            Reach::AllRows
        }

        fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
            row.weight + row.gradient
        }
    }

    add_update(&trained.name, pending, gradient, None, &Sum);
}

impl Accumulation {
    pub(super) fn new(
        executor: ParallelExecutor,
        trained: &[Trained],
        map: &WeightMap,
        limit: usize,
    ) -> Self {
        let block = |name, part| Some(map.placements.get(&pending_name(name, part))?.block);
        let lists = trained.iter().filter_map(|Trained { name, .. }| {
            Some([block(name, " rows")?, block(name, " slices")?])
        });
        Self {
            executor,
            lists: lists.collect(),
            sums: trained
                .iter()
                .filter_map(|trained| block(&trained.name, ""))
                .collect(),
            limit,
            batches: 0,
            total_weight: 0.0,
        }
    }

    /// Appends the gradients that are rows, which are the outputs from `first` on.
    pub(super) fn append(
        &mut self,
        store: &mut Store,
        outputs: Outputs,
        first: usize,
        weight: f64,
    ) -> Result<()> {
        for (blocks, output) in self.lists.iter().zip(first..) {
            for (block, bytes) in blocks.iter().zip(outputs.row_bytes(output)?) {
                let start = store.blocks[*block].len() / self.limit * self.batches;
                store.write_bytes(*block, start, bytes)?;
            }
        }
        self.batches += 1;
        self.total_weight += weight;
        Ok(())
    }

    pub(super) fn clear(&mut self, store: &mut Store) -> Result<()> {
        (self.batches, self.total_weight) = (0, 0.0);
        self.lists
            .iter()
            .try_for_each(|[rows, _]| store.fill_block(*rows, NO_ROW as u8))?;
        self.sums
            .iter()
            .try_for_each(|sum| store.fill_block(*sum, 0))
    }
}

impl Trainer {
    pub(super) fn pending_batches(&self) -> usize {
        self.accumulation
            .as_ref()
            .map_or(0, |accumulation| accumulation.batches)
    }

    /// Adds a batch's gradient to those that wait for [`update`](Self::update), and returns its loss.
    ///
    /// `weight` is the count that the loss is a mean over, such as the batch's examples or tokens.
    /// The trainer must have been built with [`TrainerBuilder::accumulate`](crate::TrainerBuilder::accumulate).
    pub fn accumulate(&mut self, feeds: &[Feed], weight: f64) -> Result<f64> {
        let limit = self
            .accumulation
            .as_ref()
            .map_or(0, |accumulation| accumulation.limit);
        ensure!(limit > 0, "this trainer was built without accumulate");
        ensure!(
            self.pending_batches() < limit,
            "{limit} batches are pending, which is the limit; call update"
        );
        ensure!(
            (0.0..f64::INFINITY).contains(&weight),
            "a batch's weight must be finite, and not negative"
        );
        self.run(Stage::Batch, feeds, weight)?;
        self.loss()
    }

    /// Takes one step along the weighted mean of the pending gradients. They are dropped even if it fails.
    pub fn update(&mut self) -> Result<()> {
        ensure!(
            self.pending_batches() > 0,
            "no gradient is pending; call accumulate"
        );
        let total = self
            .accumulation
            .as_ref()
            .map_or(0.0, |accumulation| accumulation.total_weight);
        self.run(
            Stage::Update,
            &[],
            if total > 0.0 { total.recip() } else { 0.0 },
        )?;
        self.steps += 1;
        Ok(())
    }
}
