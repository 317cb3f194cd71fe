//! The files through which clients find servers. Tilt uses the same ones.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use careen_formats::yaml;
use serde_json::{Value, json};

const SECTIONS: [&str; 3] = ["clusters", "contexts", "users"];

/// A kubeconfig with a context for each running server, and the web port's token.
#[derive(Clone, Debug)]
pub struct Directory {
    config: PathBuf,
    token: PathBuf,
}

/// How to reach a server's API port.
#[derive(Clone, PartialEq)]
pub struct Entry {
    /// Its address.
    pub url: String,
    /// Its certificate, as PEM.
    pub certificate: String,
    /// Its bearer token.
    pub token: String,
}

fn context_name(port: u16) -> String {
    if port == 10350 { "tilt-default".to_owned() } else { format!("tilt-{port}") }
}

impl Directory {
    /// The user's: in `~/.tilt-dev`, unless `TILT_DEV_DIR` or `TILT_CONFIG` say otherwise.
    pub fn from_env() -> io::Result<Self> {
        let path = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let dir = path("TILT_DEV_DIR").or_else(|| Some(std::env::home_dir()?.join(".tilt-dev")));
        let dir = dir.ok_or_else(|| io::Error::other("there is no home folder; set TILT_DEV_DIR"))?;
        Ok(Self { config: path("TILT_CONFIG").unwrap_or_else(|| dir.join("config")), token: dir.join("token") })
    }

    /// Where the server with this web port keeps its output when it runs detached.
    pub fn output_file(&self, port: u16) -> PathBuf {
        self.token.with_file_name(format!("{}.log", context_name(port)))
    }

    /// The server that has this web port.
    pub fn find(&self, port: u16) -> io::Result<Option<Entry>> {
        Ok(entry(&self.read()?, &context_name(port)))
    }

    /// Takes a server out, unless another has taken its place.
    pub fn remove(&self, port: u16, ours: &Entry) -> io::Result<()> {
        let name = context_name(port);
        self.edit(|config| {
            if entry(config, &name).as_ref() == Some(ours) {
                SECTIONS.iter().for_each(|section| replace(config, section, &name, None));
            }
        })
    }

    pub(crate) fn add(&self, port: u16, entry: &Entry) -> io::Result<()> {
        let name = context_name(port);
        let authority = BASE64_STANDARD.encode(&entry.certificate);
        let items = [
            json!({"name": name, "cluster": {"server": entry.url, "certificate-authority-data": authority}}),
            json!({"name": name, "context": {"cluster": name, "user": name}}),
            json!({"name": name, "user": {"token": entry.token}}),
        ];
        self.edit(|config| {
            SECTIONS.iter().zip(items).for_each(|(section, item)| replace(config, section, &name, Some(item)))
        })
    }

    /// The web port's token, which lasts from one run to the next so that an open page stays logged in.
    pub fn web_token(&self) -> io::Result<String> {
        let _lock = self.lock()?;
        let stored = read_or_empty(&self.token)?.trim().to_owned();
        // One that others could read may be known to them.
        if !stored.is_empty() && fs::metadata(&self.token)?.permissions().mode() & 0o077 == 0 {
            return Ok(stored);
        }
        let token = crate::guard::new_token()?;
        write_private(&self.token, &token).map(|()| token)
    }

    fn read(&self) -> io::Result<Value> {
        let config = yaml::parse(&read_or_empty(&self.config)?)
            .map_err(|error| naming(&self.config, io::Error::other(error)))?;
        Ok(if config.is_object() { config } else { json!({"apiVersion": "v1", "kind": "Config"}) })
    }

    fn edit(&self, change: impl FnOnce(&mut Value)) -> io::Result<()> {
        let _lock = self.lock()?;
        let mut config = self.read()?;
        change(&mut config);
        write_private(&self.config, &yaml::to_string(&config))
    }

    fn lock(&self) -> io::Result<File> {
        let path = self.config.with_added_extension("lock");
        let file = fs::create_dir_all(folder(&path)).and_then(|()| File::create(&path));
        file.and_then(|file| file.lock().map(|()| file)).map_err(|error| naming(&path, error))
    }
}

fn entry(config: &Value, name: &str) -> Option<Entry> {
    let item = |section: &str| config[section].as_array()?.iter().find(|item| item["name"] == name);
    let cluster = &item("clusters")?["cluster"];
    Some(Entry {
        url: cluster["server"].as_str()?.to_owned(),
        certificate: String::from_utf8(BASE64_STANDARD.decode(cluster["certificate-authority-data"].as_str()?).ok()?)
            .ok()?,
        token: item("users")?["user"]["token"].as_str()?.to_owned(),
    })
}

fn replace(config: &mut Value, section: &str, name: &str, item: Option<Value>) {
    let others = config[section].as_array().into_iter().flatten().filter(|other| other["name"] != name).cloned();
    config[section] = others.chain(item).collect();
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn read_or_empty(path: &Path) -> io::Result<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text.map_err(|error| naming(path, error)),
    }
}

/// Replaces a file in one step with one that only its owner can read.
fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let write = || {
        fs::create_dir_all(folder(path))?;
        let mut file = tempfile::NamedTempFile::new_in(folder(path))?;
        file.write_all(text.as_bytes())?;
        Ok(file.persist(path).map(drop)?)
    };
    write().map_err(|error| naming(path, error))
}
