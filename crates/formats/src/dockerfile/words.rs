//! Splits a Dockerfile into instructions and words. It refuses nothing: judging the file is the builder's job, and the
//! parser crates refuse files that BuildKit takes.

use std::ops::Range;

/// What stands between spaces. Its span covers any line continuations in it.
pub(super) struct Word {
    pub text: String,
    pub span: Range<usize>,
}

/// The words of each instruction, without comments and here-documents.
pub(super) fn instructions(text: &str) -> Vec<Vec<Word>> {
    let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    let directives = text.lines().map_while(|line| line.trim().strip_prefix('#')?.split_once('='));
    let mut escapes = directives.filter(|(name, _)| name.trim().eq_ignore_ascii_case("escape"));
    let escape = escapes.next().and_then(|(_, value)| value.trim().chars().next()).unwrap_or('\\');

    let (mut all, mut words, mut is_word_open) = (Vec::new(), Vec::<Word>::new(), false);
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if line.trim().is_empty() || line.trim_start().starts_with('#') {
            continue;
        }
        let continued = line.trim_end().strip_suffix(escape);
        let content = continued.unwrap_or(line);
        for part in content.split_whitespace() {
            let span = offset(part)..offset(part) + part.len();
            match words.last_mut().filter(|_| is_word_open && offset(part) == offset(line)) {
                Some(word) => (word.span.end, word.text) = (span.end, format!("{}{part}", word.text)),
                None => words.push(Word { text: part.to_owned(), span }),
            }
        }
        is_word_open = continued.is_some() && content.ends_with(|c: char| !c.is_whitespace());
        if continued.is_none() {
            for terminator in terminators(&words) {
                // What is never terminated was not a here-document, but a shift or a quoted string.
                let mut after = lines.clone();
                if after.any(|line| line.trim_start_matches('\t') == terminator) {
                    lines = after;
                }
            }
            all.push(std::mem::take(&mut words));
        }
    }
    all.extend(Some(words).filter(|words| !words.is_empty()));
    all
}

/// The words that end an instruction's here-documents, as `EOF` does that of `<<-"EOF"`.
fn terminators(words: &[Word]) -> impl Iterator<Item = &str> {
    words.iter().enumerate().filter_map(|(at, word)| {
        let rest =
            word.text.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix("<<")?.trim_start_matches('-');
        let name = if rest.is_empty() { &words.get(at + 1)?.text } else { rest };
        Some(name.trim_matches(['"', '\''])).filter(|name| !name.is_empty() && !name.contains('<'))
    })
}
