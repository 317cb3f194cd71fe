//! The images that a Dockerfile builds on.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use parse_dockerfile::{Flag, Instruction, Source};

use crate::image::{Reference, Selector};

/// A Dockerfile that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid Dockerfile: {0}")]
pub struct Error(String);

/// The images named by `FROM`, `COPY --from` and `RUN --mount=from=`, in order and each once. Stages and `scratch`
/// are not images. `build_args` are `NAME=value`, and fill in `ARG`s.
pub fn base_images(dockerfile: &str, build_args: &[String]) -> Result<Vec<Reference>, Error> {
    let mut seen = BTreeSet::new();
    let images = mentions(crate::without_bom(dockerfile), build_args)?.into_iter().map(|mention| mention.image);
    Ok(images.filter(|image| seen.insert(image.clone())).collect())
}

/// The Dockerfile with `image` wherever it names what `selector` matches, or `None` if it never does.
/// All else is kept as written.
pub fn inject(
    dockerfile: &str,
    build_args: &[String],
    selector: &Selector,
    image: &Reference,
) -> Result<Option<String>, Error> {
    let original = crate::without_bom(dockerfile);
    let mut text = None;
    for mention in mentions(original, build_args)?.iter().rev().filter(|mention| selector.matches(&mention.image)) {
        let replacement = format!("{}{image}{}", mention.before, mention.after);
        text.get_or_insert_with(|| original.to_owned()).replace_range(mention.span.clone(), &replacement);
    }
    Ok(text)
}

/// A word of the file that holds an image, with what else it holds.
struct Mention {
    image: Reference,
    span: Range<usize>,
    before: String,
    after: String,
}

fn mentions(text: &str, build_args: &[String]) -> Result<Vec<Mention>, Error> {
    let given: BTreeMap<&str, &str> = build_args.iter().filter_map(|arg| arg.split_once('=')).collect();
    let mut args: BTreeMap<_, _> = given.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    // The parser refuses `ENTRYPOINT []`, which clears a base image's. The shell form of the same length moves no span.
    let entrypoint = regex_lite::Regex::new(r"(?im)^([ \t]*ENTRYPOINT[ \t]+)\[").expect("a valid pattern");
    let text = &*entrypoint.replace_all(text, "${1}x");
    let mut stages = BTreeSet::from(["scratch".to_owned()]);
    let mut in_stage = false;
    let mut found = Vec::new();
    let invalid = |error: parse_dockerfile::Error| Error(error.to_string());
    for instruction in parse_dockerfile::parse_iter(text).map_err(invalid)? {
        let instruction = instruction.map_err(invalid)?;
        let mut mention = |span: &Range<usize>, before: &str, word: &str, after: &str| {
            let name = expand(word, &args);
            if !stages.contains(&name.to_lowercase())
                && name.parse::<usize>().is_err()
                && let Ok(image) = Reference::parse(&name)
            {
                found.push(Mention { image, span: span.clone(), before: before.into(), after: after.into() });
            }
        };
        match &instruction {
            // Docker shows a stage's `ARG` to no `FROM`. Tilt does, and Dockerfiles that only it builds rely on that.
            Instruction::Arg(arg) => {
                for word in arg.arguments.value.split_whitespace() {
                    let (name, default) = word.split_once('=').unwrap_or((word, ""));
                    let value = given.get(name).map_or_else(|| expand(default, &args), |value| (*value).to_owned());
                    if !in_stage || !args.contains_key(name) {
                        args.insert(name.to_owned(), value);
                    }
                }
            }
            Instruction::From(from) => {
                in_stage = true;
                mention(&from.image.span, "", &from.image.value, "");
                stages.extend(from.as_.iter().map(|(_, name)| name.value.to_lowercase()));
            }
            Instruction::Copy(copy) => {
                values(&copy.options, "from").for_each(|(span, value)| mention(span, "", value, ""))
            }
            Instruction::Run(run) => {
                for (span, value) in values(&run.options, "mount") {
                    let start =
                        if value.starts_with("from=") { Some(5) } else { value.find(",from=").map(|at| at + 6) };
                    if let Some((before, rest)) = start.map(|start| value.split_at(start)) {
                        let (word, after) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
                        mention(span, before, word, after);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(found)
}

fn values<'a>(flags: &'a [Flag], name: &'a str) -> impl Iterator<Item = (&'a Range<usize>, &'a str)> {
    let named = flags.iter().filter(move |flag| flag.name.value == name);
    named.filter_map(|flag| flag.value.as_ref()).map(|value| (&value.span, &*value.value))
}

/// Removes quotes and fills in `$NAME`, `${NAME}`, `${NAME:-default}` and `${NAME:+alternative}`.
fn expand(word: &str, args: &BTreeMap<String, String>) -> String {
    /// No image's name is near this long. The cap keeps `ARG`s that double each other from filling memory.
    const LONGEST: usize = 4096;
    let mut text: String = word.chars().filter(|c| !matches!(c, '"' | '\'')).collect();
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut limit = text.len();
    // From the right, so that a nested default is filled in before the variable around it.
    while let Some(at) = text[..limit].rfind('$').filter(|_| text.len() <= LONGEST) {
        let rest = &text[at + 1..];
        let (body, length) = match rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            Some((body, _)) => (body, body.len() + 2),
            None => {
                let length = rest.find(|c| !is_name(c)).unwrap_or(rest.len());
                (&rest[..length], length)
            }
        };
        let (name, modifier) = body.split_at(body.find(|c| !is_name(c)).unwrap_or(body.len()));
        let value = args.get(name).map_or("", String::as_str);
        let filled = match modifier.trim_start_matches(':').split_at_checked(1) {
            Some(("-", default)) if value.is_empty() => default,
            Some(("+", alternative)) if !value.is_empty() => alternative,
            _ => value,
        }
        .to_owned();
        text.replace_range(at..=at + length, &filled);
        limit = at;
    }
    text
}

/// Whether an `ADD` may fetch from a URL or a git repository, whose content can change while the file stays the same.
pub fn fetches(dockerfile: &str) -> bool {
    let is_remote = |source: &Source| matches!(source, Source::Path(path) if path.value.contains("://") || path.value.contains(['$', '@']));
    let mut instructions =
        parse_dockerfile::parse_iter(crate::without_bom(dockerfile)).into_iter().flatten().map_while(Result::ok);
    instructions.any(|instruction| matches!(instruction, Instruction::Add(add) if add.src.iter().any(is_remote)))
}
