//! Keeps `docs/tiltfile.md` complete: every name is in it, with exactly the parameters that it takes.

use crate::folder::Folder;

const REFERENCE: &str = include_str!("../../../../docs/tiltfile.md");

#[test]
fn the_reference_has_every_name_and_parameter() {
    let folder = Folder::new();
    for name in careen_tiltfile::builtin_names() {
        if folder.load(&format!("print(type({name}))")).printed() != "builtin_function_or_method" {
            assert!(REFERENCE.contains(&format!("`{name}`")), "{name} is missing");
            continue;
        }
        let (_, rest) = REFERENCE.split_once(&format!("| `{name}(")).unwrap_or_else(|| panic!("{name} is missing"));
        let (list, _) = rest.split_once(")`").unwrap();
        if list.contains('*') {
            continue;
        }
        let parameters: Vec<_> =
            list.split(", ").filter_map(|it| it.split('=').next()).filter(|it| !it.is_empty()).collect();
        let too_many = folder.load(&format!("{name}(*range(99))")).error();
        // Only its first parameter can be passed by position.
        if name != "k8s_kind" {
            assert!(too_many.ends_with(&format!("want at most {}", parameters.len())), "{too_many}");
            for (index, parameter) in parameters.iter().enumerate() {
                let repeated = folder.load(&format!("{name}({parameter}=0, *range({}))", index + 1));
                repeated.fails_with("multiple values");
                folder.load(&format!("{name}({parameter}=0, nope=0, *range({index}))")).fails_with("argument \"nope\"");
            }
        }
    }
}
