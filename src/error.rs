pub type Result<T, E = Error> = std::result::Result<T, E>;
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("mistake")]
    Mistake(Box<Mistake>),
    #[error("poisoned")]
    Poisoned,
}
#[derive(Debug)]
pub struct Mistake {
    pub operator: String,
    pub operands: Vec<String>,
    pub rule: String,
    pub location: &'static std::panic::Location<'static>,
}
