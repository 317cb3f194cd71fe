//! The modules `os`, `os.path` and `shlex`.

use careen_starlark::{Args, Result, Value};

use super::{Call, DONE, Functions};
use crate::argument::{Loose, text_of};
use crate::path;

pub const FUNCTIONS: Functions = &[
    ("os.getcwd", |call, args| args.bind(0, []).map(|[]| call.dir().into())),
    ("os.getenv", |call, args| {
        let [key, default] = args.bind(1, ["key", "default"])?;
        call.env.get(&key.text()?).map_or_else(|| default.get(), |value| Ok(value.into()))
    }),
    ("os.putenv", |call, args| {
        let [key, value] = args.bind(2, ["key", "value"])?;
        call.env.set(key.text()?, value.text()?).and(DONE)
    }),
    ("os.unsetenv", |call, args| {
        call.env.unset(&args.bind(1, ["key"])?[0].text()?);
        DONE
    }),
    ("os.path.abspath", |call, args| Ok(absolute(call, args)?.into())),
    ("os.path.basename", |_, args| Ok(path::name(&args.bind(1, ["path"])?[0].text()?).into())),
    ("os.path.dirname", |_, args| Ok(path::parent(&args.bind(1, ["path"])?[0].text()?).into())),
    ("os.path.exists", |call, args| Ok(call.exists(&absolute(call, args)?).into())),
    ("os.path.join", |_, mut args| {
        let parts = std::mem::take(&mut args.positional).iter().map(text_of).collect::<Result<Vec<_>>>()?;
        args.bind(0, []).map(|[]| path::join(parts).into())
    }),
    ("os.path.realpath", |call, args| {
        let path = absolute(call, args)?;
        let real = call.host.files().canonicalize(path.as_ref()).map_err(|error| format!("{path}: {error}"))?;
        Ok(real.into_os_string().into_encoded_bytes().into())
    }),
    ("os.path.relpath", |call, args| {
        let [target, base] = args.bind(1, ["targpath", "basepath"])?;
        Ok(path::relative(&call.optional_path(&base)?.unwrap_or_else(|| call.dir()), &call.path(&target)?).into())
    }),
    ("shlex.quote", |_, args| Ok(quote(&args.bind(1, ["name"])?[0].text()?))),
];

fn absolute(call: &Call<'_, '_>, args: Args) -> Result<String> {
    call.path(&args.bind(1, ["path"])?[0])
}

fn quote(word: &str) -> Value {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r#"'"'"'"#)).into() }
}
