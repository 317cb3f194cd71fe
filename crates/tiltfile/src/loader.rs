//! Runs a Tiltfile and the files that it loads.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::collections::BTreeSet;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;

use careen_api::{AnyObject, ConfigFiles, IgnoreDef, Project};
use careen_effects::kubernetes::Context;
use careen_logs::Level;
use careen_starlark::{Args, Embedder, Error, Globals, Result, Thread, Value, bail};

use crate::argument::check_patterns;
use crate::builtins::{self, Call, Environment};
use crate::plan::Plan;
use crate::{Host, Request, assemble, extension, path};

/// What the main Tiltfile shares with the extensions that run on their own.
pub struct Session<'a> {
    pub request: &'a Request,
    pub host: &'a dyn Host,
    pub env: Environment,
    pub files: RefCell<ConfigFiles>,
    context: OnceCell<Option<Context>>,
}

impl<'a> Session<'a> {
    pub fn new(request: &'a Request, host: &'a dyn Host) -> Self {
        let env = Environment::new(request.env.clone());
        Self { request, host, env, files: RefCell::default(), context: OnceCell::new() }
    }

    pub fn load_main(&self) -> Result<Project> {
        let given = path::resolve(&self.request.cwd.to_string_lossy(), &self.request.path.to_string_lossy());
        self.depend_on(&given, true);
        let main = match self.host.files().canonicalize(given.as_ref()) {
            Ok(real) => real.to_string_lossy().into_owned(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                bail!("No Tiltfile found at '{given}'. Create one, or name another with --file")
            }
            Err(error) => bail!("reading {given}: {error}"),
        };
        let base_path = path::parent(&main);
        let patterns = self.read_ignore_file(&path::join([&base_path, ".tiltignore"]))?.unwrap_or_default();
        self.ignore(base_path, patterns);
        let mut project = Loader::new(self, main, &self.request.args, true).run()?;
        let taken: BTreeSet<_> = project.objects.iter().map(AnyObject::key).collect();
        project.objects.extend(self.request.extensions.iter().filter(|it| !taken.contains(&it.key())).cloned());
        extension::run_unloaded(self, &mut project)?;
        Ok(project)
    }

    pub fn info(&self, text: &str) {
        self.host.log(Level::Info, text);
    }

    pub fn warn(&self, text: &str) {
        self.host.log(Level::Warn, text);
    }

    /// `None` if there is no cluster, which is no error until something is deployed.
    pub fn kube_context(&self) -> Option<&Context> {
        self.context.get_or_init(|| self.host.kube_context().ok()).as_ref()
    }

    /// Reloads on any change at or below `path`.
    pub fn depend_on(&self, path: &str, is_source: bool) {
        let path = path::clean(path);
        if self.files.borrow_mut().paths.insert(path.as_str().into()) || is_source {
            self.host.watch(path.as_ref(), is_source);
        }
    }

    /// Hides paths from every watch.
    pub fn ignore(&self, base_path: String, patterns: Vec<String>) {
        if !patterns.is_empty() {
            self.files.borrow_mut().ignores.push(IgnoreDef { base_path, patterns });
        }
    }

    pub fn exists(&self, path: &str) -> bool {
        self.host.files().stat(path.as_ref()).is_ok()
    }

    pub fn is_dir(&self, path: &str) -> bool {
        self.host.files().stat(path.as_ref()).is_ok_and(|info| info.is_dir)
    }

    /// Reads a file that the load depends on, even if it is missing.
    pub fn read_optional(&self, path: &str) -> Result<Option<Vec<u8>>> {
        if !self.is_dir(path) {
            self.depend_on(path, false);
        }
        match self.host.files().read(path.as_ref()) {
            Ok(content) => Ok(Some(content)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => bail!("reading {path}: {error}"),
        }
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.read_optional(path)?.ok_or_else(|| format!("open {path}: no such file or directory").into())
    }

    pub fn read_ignore_file(&self, path: &str) -> Result<Option<Vec<String>>> {
        let Some(content) = self.read_optional(path)? else { return Ok(None) };
        let patterns = careen_formats::ignore::parse(&decode(&content, path)?.replace('\r', "\n"));
        check_patterns(&patterns).map_err(|error| format!("{path}: {error}"))?;
        Ok(Some(patterns))
    }

    /// The files in a folder, in order of their names.
    pub fn list(&self, dir: &Path, recursive: bool, found: &mut Vec<String>) -> io::Result<()> {
        for (entry, is_dir) in self.host.files().list(dir)? {
            if self.request.interrupt.load(std::sync::atomic::Ordering::Relaxed) {
                return Err(io::ErrorKind::Interrupted.into());
            } else if !is_dir {
                found.push(entry.to_string_lossy().into_owned());
            } else if recursive {
                self.list(&entry, true, found)?;
            }
        }
        Ok(())
    }
}

/// The text of a file in some format, without a byte-order mark.
pub fn decode(content: &[u8], source: &str) -> Result<String> {
    if matches!(content, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        bail!("{source} is saved as UTF-16; save it as UTF-8");
    }
    Ok(String::from_utf8_lossy(content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content)).into_owned())
}

/// One Tiltfile, with all that it loads.
pub struct Loader<'a> {
    session: &'a Session<'a>,
    pub main: String,
    pub args: &'a [String],
    /// An extension that runs on its own may use any context, since the user's own Tiltfile asked for it.
    guards_context: bool,
    /// Whether a file that has been read could still turn scrubbing off.
    pub mentions_secret_settings: Cell<bool>,
    predeclared: BTreeMap<String, Value>,
    /// The files that are running, outermost first.
    running: RefCell<Vec<String>>,
    finished: RefCell<HashMap<String, Globals>>,
    plan: RefCell<Plan>,
}

impl<'a> std::ops::Deref for Loader<'a> {
    type Target = Session<'a>;

    fn deref(&self) -> &Session<'a> {
        self.session
    }
}

impl<'a> Loader<'a> {
    pub fn new(session: &'a Session<'a>, main: String, args: &'a [String], guards_context: bool) -> Self {
        Self {
            predeclared: builtins::predeclared(session, &main),
            session,
            main,
            args,
            guards_context,
            mentions_secret_settings: Cell::new(false),
            running: RefCell::default(),
            finished: RefCell::default(),
            plan: RefCell::default(),
        }
    }

    pub fn run(&self) -> Result<Project> {
        let mut thread = Thread::new(self, self.request.interrupt.clone());
        let ran = self.exec(&mut thread, &self.main);
        builtins::report_secrets(self);
        let plan = self.plan.take();
        if !plan.has_exited {
            ran?;
        }
        assemble::project(self, &mut thread, plan)
    }

    /// Let go of it before running Starlark.
    pub fn plan(&self) -> RefMut<'_, Plan> {
        self.plan.borrow_mut()
    }

    /// The file whose top level is running.
    pub fn file(&self) -> String {
        self.running.borrow().last().unwrap_or(&self.main).clone()
    }

    pub fn dir(&self) -> String {
        path::parent(&self.file())
    }

    /// The current context, if it may be production and is not among the `allowed`.
    pub fn forbidden_context(&self, allowed: &[String]) -> Option<&str> {
        let context = self.guards_context.then(|| self.kube_context())??;
        (!context.is_local && !context.name.is_empty() && !allowed.contains(&context.name)).then_some(&context.name)
    }

    fn exec(&self, thread: &mut Thread<'_>, file: &str) -> Result<Globals> {
        if let Some(globals) = self.finished.borrow().get(file) {
            return Ok(globals.clone());
        }
        if self.running.borrow().iter().any(|running| running == file) {
            bail!("Circular load: {file}");
        }
        if self.is_dir(file) {
            bail!("{file} is a folder; name the file in it, such as {}", path::join([file, "Tiltfile"]));
        }
        self.depend_on(file, true);
        let text = self.read(file)?;
        if String::from_utf8_lossy(&text).contains("secret_settings") {
            self.mentions_secret_settings.set(true);
        }
        self.running.borrow_mut().push(file.to_owned());
        let globals = thread.exec(file, &text, &|name| match name {
            "__file__" => Some(file.into()),
            "__name__" => Some(if file == self.main { "__main__" } else { path::name(file) }.into()),
            _ => None,
        });
        self.running.borrow_mut().pop();
        self.finished.borrow_mut().insert(file.to_owned(), globals.clone()?);
        globals
    }
}

impl Embedder for Loader<'_> {
    fn predeclared(&self) -> Option<&BTreeMap<String, Value>> {
        Some(&self.predeclared)
    }

    fn call(&self, thread: &mut Thread<'_>, id: usize, args: Args) -> Result<Value> {
        builtins::call(id, &mut Call { loader: self, thread }, args)
    }

    fn load(&self, thread: &mut Thread<'_>, module: &str) -> Result<Globals, Error> {
        let file = match module.strip_prefix("ext://") {
            Some(name) => extension::locate(self, name)?,
            None => path::resolve(&self.dir(), module),
        };
        self.exec(thread, &file)
    }

    fn print(&self, text: &str) {
        self.info(text);
    }
}
