use std::path::Path;

use careen_formats::ignore::{Rules, parse};
use proptest::prelude::*;

fn rules(patterns: &str) -> Rules {
    Rules::new(Path::new("/p[1]"), &patterns.split(' ').map(String::from).collect::<Vec<_>>()).unwrap()
}

#[test]
fn patterns_are_anchored_and_the_last_one_wins() {
    for (patterns, path, ignored) in [
        ("node_modules", "node_modules/a/b", true),
        ("node_modules", "web/node_modules", false),
        ("node", "node_modules", false),
        ("**/node_modules", "web/node_modules/x", true),
        ("**/node_modules", "node_modules", true),
        ("**/b", "ab", false),
        ("*.md", "docs/a.md", false),
        ("*.md !README.md", "README.md", false),
        ("!README.md *.md", "README.md", true),
        ("./a/../b/", "b/c", true),
        ("a/**", "a", false),
        ("a/**", "a/b/c", true),
        ("a/**/z", "a/z", true),
        ("** !src", "src/main.rs", false),
        ("f?[a-c][^x]", "fébz", true),
        ("a\\*", "ab", false),
        (".", "any", true),
    ] {
        assert_eq!(rules(patterns).matches(&Path::new("/p[1]").join(path)), ignored, "{patterns} on {path}");
    }
    assert!(rules("../other").matches(Path::new("/other/x")));
    assert!(rules("/abs/*.o").matches(Path::new("/abs/x.o")));
    assert!(!rules("**").matches(Path::new("/p[1]x/y")));
}

#[test]
fn a_folder_is_skipped_only_if_nothing_in_it_comes_back() {
    let skips = |patterns| rules(patterns).matches_entire_dir(Path::new("/p[1]/a"));
    assert!(skips("a") && skips("a !b/c") && skips("!a/b a"));
    assert!(!skips("a !a/b") && !skips("a !**/keep") && !skips("* !*/keep"));
}

#[test]
fn files_are_read_as_people_save_them() {
    assert_eq!(parse("\u{feff}# note\r\n/build \r\n\r\n! /build/keep\r\n"), ["build", "!build/keep"]);
    assert!(Rules::new(Path::new("/"), &["[a".into()]).unwrap_err().to_string().contains("\"[a\""));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_skipped_folder_hides_only_ignored_files(
        patterns in "!?(a|b|\\*|\\*\\*)(/(a|b|\\*|\\*\\*)){0,2}( !?(a|b|\\*|\\*\\*)(/(a|b|\\*|\\*\\*)){0,2}){0,3}",
        folder in "[ab](/[ab])?",
        file in "[ab](/[ab]){0,2}",
    ) {
        let (rules, folder) = (rules(&patterns), Path::new("/p[1]").join(folder));
        prop_assert!(!rules.matches_entire_dir(&folder) || rules.matches(&folder.join(file)));
    }
}
