//! Published models, and the folders that hold their weights (RFC 0024).

mod bert;
mod config;
mod folder;
mod gpt2;
#[cfg(feature = "hub")]
mod hub;
mod names;
mod resnet;
mod save;
#[cfg(feature = "hub")]
mod tokenizer;

pub use bert::Bert;
pub use folder::Pretrained;
pub use gpt2::Gpt2;
pub use resnet::ResNet;
#[cfg(feature = "hub")]
pub use tokenizer::Tokenizer;
