use crate::folder::Folder;

const RESOURCES: &str =
    "local_resource('db', 'x')\nlocal_resource('api', 'x', resource_deps=['db'])\nlocal_resource('docs', 'x')\n";

const SETTINGS: &str = "config.define_string_list('to-run', args=True)\nconfig.define_string('name', usage='Who')\n\
                        config.define_bool('fast')\nconfig.define_object('extra')\nconfig.define_string_list('tag')\nprint(config.parse())";

fn enabled(args: &str, more: &str) -> Vec<String> {
    Folder::new().args(args).load(&format!("{RESOURCES}{more}")).project().enabled.iter().cloned().collect()
}

#[test]
fn arguments_enable_resources_with_their_dependencies() {
    assert_eq!(enabled("", ""), ["api", "db", "docs"]);
    assert_eq!(enabled("api", ""), ["api", "db"]);
    assert_eq!(enabled("api", "config.set_enabled_resources(['docs'])"), ["docs"]);
    assert_eq!(enabled("api", &format!("{SETTINGS}\nconfig.set_enabled_resources([])")), ["api", "db", "docs"]);
    assert_eq!(enabled("api", "config.clear_enabled_resources()"), [""; 0]);
    Folder::new().args("dosc").load(RESOURCES).fails_with("could not be found: \"dosc\" (did you mean docs?)");
}

#[test]
fn arguments_win_over_the_file() {
    let folder = Folder::new().args("a --tag x --fast --tag=y b --extra {\"n\":1} -- --c");
    let loaded = folder.file("tilt_config.json", r#"{"name": "file", "tag": ["z"]}"#).load(SETTINGS);
    let expected =
        r#"{"extra": {"n": 1.0}, "fast": True, "name": "file", "tag": ["x", "y"], "to-run": ["a", "b", "--c"]}"#;
    assert_eq!(loaded.printed(), expected);
    assert_eq!(Folder::new().load(SETTINGS).printed(), "{}");
}

#[test]
fn a_wrong_setting_is_named() {
    Folder::new().args("--nmae x").load(SETTINGS).fails_with("unknown flag: --nmae (did you mean --name?)\nUsage:");
    Folder::new().args("--name").load(SETTINGS).fails_with("flag needs an argument: --name");
    Folder::new().args("--name a --name b").load(SETTINGS).fails_with("only be specified once");
    Folder::new().args("a").load("config.parse()").fails_with("none were expected");
    Folder::new()
        .file("tilt_config.json", r#"{"fast": "yes"}"#)
        .load(SETTINGS)
        .fails_with("setting fast: expected bool");
}
