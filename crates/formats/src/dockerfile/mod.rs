//! The images that a Dockerfile builds on.

mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use self::words::{Word, instructions};
use crate::image::{Reference, Selector};

/// The images named by `FROM`, `COPY --from` and `RUN --mount=from=`, in order and each once. Stages and `scratch`
/// are not images. `build_args` are `NAME=value`, and fill in `ARG`s.
pub fn base_images(dockerfile: &str, build_args: &[String]) -> Vec<Reference> {
    let mut seen = BTreeSet::new();
    let images = mentions(crate::without_bom(dockerfile), build_args).into_iter().map(|mention| mention.image);
    images.filter(|image| seen.insert(image.clone())).collect()
}

/// The Dockerfile with `image` wherever it names what `selector` matches, or `None` if it never does.
/// All else is kept as written.
pub fn inject(dockerfile: &str, build_args: &[String], selector: &Selector, image: &Reference) -> Option<String> {
    let original = crate::without_bom(dockerfile);
    let mut text = None;
    for mention in mentions(original, build_args).iter().rev().filter(|mention| selector.matches(&mention.image)) {
        let replacement = format!("{}{image}{}", mention.before, mention.after);
        text.get_or_insert_with(|| original.to_owned()).replace_range(mention.span.clone(), &replacement);
    }
    text
}

/// A word of the file that holds an image, with what else it holds.
struct Mention {
    image: Reference,
    span: Range<usize>,
    before: String,
    after: String,
}

fn mentions(text: &str, build_args: &[String]) -> Vec<Mention> {
    let given: BTreeMap<&str, &str> = build_args.iter().filter_map(|arg| arg.split_once('=')).collect();
    let mut args: BTreeMap<_, _> = given.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let mut stages = BTreeSet::from(["scratch".to_owned()]);
    let mut in_stage = false;
    let mut found = Vec::new();
    for instruction in instructions(text) {
        let Some((keyword, words)) = instruction.split_first() else { continue };
        let (flags, operands) = words.split_at(words.iter().take_while(|word| word.text.starts_with("--")).count());
        // The image is the part of the word from `start` to the next comma.
        let mut mention = |word: &Word, start: usize| {
            let (before, rest) = word.text.split_at(start);
            let (name, after) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
            let name = expand(name, &args);
            if !stages.contains(&name.to_lowercase())
                && name.parse::<usize>().is_err()
                && let Ok(image) = Reference::parse(&name)
            {
                found.push(Mention { image, span: word.span.clone(), before: before.into(), after: after.into() });
            }
        };
        match (&*keyword.text.to_uppercase(), operands) {
            // Docker shows a stage's `ARG` to no `FROM`. Tilt does, and Dockerfiles that only it builds rely on that.
            ("ARG", _) => {
                for word in operands {
                    let (name, default) = word.text.split_once('=').unwrap_or((&word.text, ""));
                    let value = given.get(name).map_or_else(|| expand(default, &args), |value| (*value).to_owned());
                    if !in_stage || !args.contains_key(name) {
                        args.insert(name.to_owned(), value);
                    }
                }
            }
            ("FROM", [image, rest @ ..]) => {
                in_stage = true;
                mention(image, 0);
                stages.extend(rest.get(1).map(|name| name.text.to_lowercase()));
            }
            ("COPY", _) => {
                flags.iter().filter(|it| it.text.starts_with("--from=")).for_each(|it| mention(it, "--from=".len()))
            }
            ("RUN", _) => {
                for flag in flags.iter().filter(|flag| flag.text.starts_with("--mount=")) {
                    let start = ["=from=", ",from="].iter().find_map(|key| Some(flag.text.find(key)? + key.len()));
                    start.into_iter().for_each(|start| mention(flag, start));
                }
            }
            _ => {}
        }
    }
    found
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
    let is_remote =
        |word: &Word| !word.text.starts_with("--") && (word.text.contains("://") || word.text.contains(['$', '@']));
    instructions(crate::without_bom(dockerfile)).iter().any(|instruction| match &instruction[..] {
        // A JSON list without spaces is one word, sources and all.
        [keyword, .., last] if keyword.text.eq_ignore_ascii_case("ADD") => {
            instruction[..instruction.len() - usize::from(!last.text.ends_with(']'))].iter().any(is_remote)
        }
        _ => false,
    })
}
