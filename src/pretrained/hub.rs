//! Finds a model by its name on the Hugging Face hub.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hf_hub::{Cache, Repo};

use super::folder::{CONFIG, TOKENIZER, WEIGHTS};
use super::{Pretrained, ResNet};
use crate::error::ensure;
use crate::formats::write_atomically;
use crate::{Error, Result};

const HUB: &str = "https://huggingface.co";
const REVISION: &str = "x-repo-commit";
const PATIENCE: Duration = Duration::from_secs(300);

impl Pretrained {
    /// The folder of this name if there is one, and otherwise the hub's model.
    pub fn open(name: &str) -> Result<Self> {
        match Path::new(name).is_dir() {
            true => Self::from_folder(name),
            false => Self::from_hub(name),
        }
    }

    /// Downloads a model such as `distilbert/distilgpt2`, unless it is in the cache. As in Python, `HF_HOME`
    /// moves the cache, `HF_ENDPOINT` names a mirror, `HF_TOKEN` signs in, and `HF_HUB_OFFLINE=1` forbids downloads.
    pub fn from_hub(name: &str) -> Result<Self> {
        let is_word = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        ensure!(
            name.splitn(2, '/').all(is_word),
            "{name:?} is neither a folder nor a hub name such as \"distilbert/distilgpt2\""
        );
        // An unsupported model is refused before its weights are fetched.
        let folder_of = |file| fetch(name, file).map(|path| path.with_file_name(""));
        let has_text = ResNet::of(&Self::from_folder(folder_of(CONFIG)?)?).is_err();
        fetch(name, WEIGHTS)?;
        for file in TOKENIZER.iter().filter(|_| has_text) {
            // Some models have none, which is an error only once it is asked for.
            _ = fetch(name, file);
        }
        // A download may have moved the cache on to a later revision, which has a folder of its own.
        folder_of(CONFIG)?;
        Self::from_folder(folder_of(WEIGHTS)?)
    }
}

fn fetch(name: &str, file: &str) -> Result<PathBuf> {
    if let Some(path) = Cache::from_env().model(name.into()).get(file) {
        return Ok(path);
    }
    ensure!(
        std::env::var_os("HF_HUB_OFFLINE").is_none_or(|value| value == "0"),
        "{file} of {name} is not in the cache, and HF_HUB_OFFLINE is set"
    );
    download(name, file)
        .map_err(|error| Error::Invalid(format!("cannot download {file} of {name}: {error}")))
}

fn download(name: &str, file: &str) -> Result<PathBuf, Box<dyn std::error::Error>> {
    const MOST_REDIRECTS: u32 = 5;
    let (cache, hub) = (
        Cache::from_env(),
        std::env::var("HF_ENDPOINT").unwrap_or(HUB.into()),
    );
    let token = std::env::var("HF_TOKEN").ok().or_else(|| cache.token());
    let ask = |method, path: &str, redirects| -> Result<_, Box<dyn std::error::Error>> {
        let agent = ureq::builder()
            .try_proxy_from_env(true)
            .timeout_read(PATIENCE)
            .redirects(redirects);
        let mut request = agent
            .build()
            .request(method, &format!("{}{path}", hub.trim_end_matches('/')));
        if let Some(token) = &token {
            request = request.set("Authorization", &format!("Bearer {token}"));
        }
        Ok(request.call()?)
    };
    // Only the hub itself names the revision. It sends a renamed model on to another of its paths.
    let mut path = format!("/{name}/resolve/main/{file}");
    let mut head = ask("HEAD", &path, 0)?;
    for _ in 0..MOST_REDIRECTS {
        if let (None, Some(next)) = (
            head.header(REVISION),
            head.header("location").filter(|next| next.starts_with('/')),
        ) {
            path = next.into();
            head = ask("HEAD", &path, 0)?;
        }
    }
    let is_hash =
        |text: &&str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let revision = head
        .header(REVISION)
        .filter(is_hash)
        .ok_or("the server names no revision")?;
    let folder = cache
        .path()
        .join(Repo::model(name.into()).folder_name())
        .join("snapshots")
        .join(revision);
    std::fs::create_dir_all(&folder)?;
    let mut body = ask("GET", &path, MOST_REDIRECTS)?.into_reader();
    write_atomically(&folder.join(file), |to| {
        std::io::copy(&mut body, to).map(drop)
    })?;
    cache.model(name.into()).create_ref(revision)?;
    Ok(folder.join(file))
}
