//! `os.environ`. The process's own environment never changes: children get the difference.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use careen_effects::process::EnvChanges;
use careen_starlark::{Args, Method, Object, Result, Thread, Value, bail};

use crate::argument::{text_map_of, text_of};

type Variables = BTreeMap<String, String>;

/// Clones share their variables.
#[derive(Clone)]
pub struct Environment {
    inherited: Rc<Variables>,
    current: Rc<RefCell<Variables>>,
}

impl Environment {
    pub fn new(inherited: Variables) -> Self {
        Self { current: Rc::new(RefCell::new(inherited.clone())), inherited: Rc::new(inherited) }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.current.borrow().get(name).cloned()
    }

    pub fn set(&self, name: String, value: String) -> Result<()> {
        check(&name, &value)?;
        self.current.borrow_mut().insert(name, value);
        Ok(())
    }

    pub fn unset(&self, name: &str) {
        self.current.borrow_mut().remove(name);
    }

    pub fn all(&self) -> Variables {
        self.current.borrow().clone()
    }

    pub fn changes(&self) -> EnvChanges {
        let current = self.current.borrow();
        let changed =
            current.keys().chain(self.inherited.keys()).filter(|name| current.get(*name) != self.inherited.get(*name));
        changed.map(|name| (name.clone(), current.get(name).cloned())).collect()
    }

    fn dict(&self) -> Value {
        Value::dict(self.all())
    }
}

/// No program could be started with such a variable.
fn check(name: &str, value: &str) -> Result<()> {
    if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
        bail!(
            "invalid environment variable {name:?}: a name cannot be empty or hold '=', and nothing can hold a NUL byte"
        );
    }
    Ok(())
}

/// Runs the dict's method of this name on a copy, and keeps what it changed.
fn through_dict(thread: &mut Thread<'_>, this: &Value, args: Args, method: &str) -> Result<Value> {
    let Some(environment) = this.downcast::<Environment>() else { return Err(this.mismatch("environ")) };
    let dict = environment.dict();
    let result = thread.call(&dict.find_attribute(method).unwrap_or_default(), args)?;
    let variables = text_map_of(&dict)?;
    variables
        .iter()
        .filter(|(name, _)| !environment.inherited.contains_key(*name))
        .try_for_each(|(name, value)| check(name, value))?;
    environment.current.replace(variables);
    Ok(result)
}

macro_rules! dict_methods {
    ($($name:literal)*) => { &[$(($name, |thread, this, args| through_dict(thread, this, args, $name))),*] };
}

impl Object for Environment {
    fn type_name(&self) -> &'static str {
        "environ"
    }

    fn text(&self) -> Vec<u8> {
        self.dict().to_string().into()
    }

    fn truth(&self) -> bool {
        self.length() != Some(0)
    }

    fn methods(&self) -> &'static [(&'static str, Method)] {
        dict_methods!("clear" "get" "items" "keys" "pop" "popitem" "setdefault" "update" "values")
    }

    fn length(&self) -> Option<usize> {
        Some(self.current.borrow().len())
    }

    fn elements(&self) -> Option<Vec<Value>> {
        Some(self.all().into_keys().map(Value::from).collect())
    }

    fn entries(&self) -> Option<Vec<(Value, Value)>> {
        self.dict().entries()
    }

    fn item(&self, key: &Value) -> Result<Option<Value>> {
        Ok(text_of(key).ok().and_then(|name| self.get(&name)).map(Value::from))
    }

    fn set_item(&self, key: Value, value: Value) -> Result<()> {
        self.set(text_of(&key)?, text_of(&value).map_err(|error| format!("value of os.environ[{key:?}]: {error}"))?)
    }
}
