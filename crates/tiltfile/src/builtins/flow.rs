//! Loading other files, stopping, and making records.

use careen_starlark::{Embedder, Module, Struct, Value};

use super::{DONE, Functions};
use crate::argument::Loose;

pub const FUNCTIONS: Functions = &[
    ("include", |call, args| call.loader.load(call.thread, &args.bind(1, ["path"])?[0].text()?).and(DONE)),
    ("load_dynamic", |call, args| {
        let globals = call.loader.load(call.thread, &args.bind(1, ["path"])?[0].text()?)?;
        let dict = Value::dict(globals.iter().map(|(name, value)| (name.as_str(), value.clone())));
        Value::freeze([dict.clone()]);
        Ok(dict)
    }),
    ("fail", |_, args| Err(args.bind(1, ["msg"])?[0].value().to_string().into())),
    ("warn", |call, args| {
        call.warn(&args.bind(1, ["msg"])?[0].text()?);
        DONE
    }),
    ("exit", |call, args| {
        let [code] = args.bind(0, ["code"])?;
        if code.is_set() && !code.value().to_string().is_empty() {
            call.info(&code.value().to_string());
        }
        call.plan().has_exited = true;
        Err("the Tiltfile has ended".into())
    }),
    ("struct", |_, args| Struct::make(args)),
    ("module", |_, args| Module::make(args)),
];
