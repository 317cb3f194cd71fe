//! Version constraints, such as `>=0.30.0 <0.40.0 || 1.x`.

use std::cmp::Ordering;

/// Whether the release `version` satisfies `constraint`; `None` if that is no constraint.
pub fn satisfies(version: &str, constraint: &str) -> Option<bool> {
    let mut any = false;
    for alternative in constraint.split("||") {
        let mut rest = Some(alternative.trim()).filter(|rest| !rest.is_empty())?;
        let mut all = true;
        while !rest.is_empty() {
            let (operator, tail) = rest.split_at(rest.find(|c| !"<>=!".contains(c))?);
            let (bound, tail) = tail.trim_start().split_once(' ').unwrap_or((tail.trim_start(), ""));
            let order = compare(version, bound)?;
            all &= match operator {
                "" | "=" | "==" => order.is_eq(),
                "!" | "!=" => order.is_ne(),
                "<" => order.is_lt(),
                "<=" => order.is_le(),
                ">" => order.is_gt(),
                ">=" => order.is_ge(),
                _ => return None,
            };
            rest = tail.trim_start();
        }
        any |= all;
    }
    Some(any)
}

/// An `x` in the bound equals anything from there on. A release comes after its pre-releases.
fn compare(version: &str, bound: &str) -> Option<Ordering> {
    let bound = bound.split('+').next()?.trim_start_matches('v');
    let (numbers, pre_release) = bound.split_once('-').unwrap_or((bound, ""));
    let parse = |text: &str| text.split('.').take_while(|part| *part != "x").map(|part| part.parse().ok()).collect();
    let (version, wanted): (Option<Vec<u64>>, Option<Vec<u64>>) = (parse(version), parse(numbers));
    let (version, wanted) = (version?, wanted.filter(|wanted| wanted.len() == 3 || numbers.ends_with('x'))?);
    Some(version.get(..wanted.len())?.cmp(&wanted).then(pre_release.len().cmp(&0)))
}
