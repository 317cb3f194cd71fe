use std::sync::atomic::Ordering;

use crate::folder::{Folder, deployment, load};

#[test]
fn files_give_the_same_project_however_they_were_saved() {
    let files = [
        ("Tiltfile", "config.define_string('n')\nif True:\n\tlocal_resource(config.parse()['n'], read_json('a.json')['cmd'], deps='.')\n\
                      k8s_yaml('a.yaml')\ncustom_build('app', read_yaml('b.yaml')['cmd'], '.')\n".to_owned()),
        ("tilt_config.json", "{\n\t\"n\": \"café\"\n}\n".into()),
        ("a.json", "{\"cmd\": \"make\"}\n".into()),
        ("a.yaml", format!("# only a comment\n---\n{}---\n", deployment("web", "app"))),
        ("b.yaml", "cmd: |\n  one\n  two\nlast: x\n".into()),
        (".tiltignore", "logs\n# note\n*.tmp\n".into()),
        (".dockerignore", "target\n!target/keep\n".into()),
    ];
    let folder = Folder::new();
    let saved = |save: fn(&str) -> String| {
        files.iter().for_each(|(name, text)| _ = folder.file(name, save(text)));
        folder.reload().project().clone()
    };
    let clean = saved(str::to_owned);
    assert_eq!(saved(|text| format!("\u{feff}{text}")), clean);
    assert_eq!(saved(|text| text.replace('\n', "\r\n")), clean);
    assert_eq!(saved(|text| text.trim_end().to_owned()), clean);
}

#[test]
fn read_file_tidies_an_env_file_and_no_other() {
    let folder = Folder::new();
    folder.file(".env.local", "\u{feff}A=1\r\n").file("key", b"\xef\xbb\xbf\xff\r\n");
    let loaded = folder.load("print([str(read_file(name)) for name in ['.env.local', 'key']])");
    assert_eq!(loaded.printed(), r#"["A=1\n", "\ufeff\xff\r\n"]"#);
}

#[test]
fn a_broken_file_is_named_with_its_line() {
    let folder = Folder::new();
    folder.file("bad.yaml", "a: 1\nb: [\nc: : }").file("bad.json", "{\n\n,}").file("wide", b"\xff\xfea\0");
    folder.load("k8s_yaml('bad.yaml')").fails_with("invalid YAML in ~/bad.yaml: line 3");
    folder.load("read_json('bad.json')").fails_with("~/bad.json: error parsing JSON: key must be a string at line 3");
    folder.load("read_yaml('wide')").fails_with("~/wide is saved as UTF-16");
}

#[test]
fn a_wrong_argument_is_named() {
    for (tiltfile, error) in [
        ("local_resorce('a')", "undefined: local_resorce (did you mean local_resource?)"),
        ("local_resource('a', serve_cdm='x')", "unexpected keyword argument \"serve_cdm\" (did you mean serve_cmd?)"),
        ("os.path.exist('a')", "(did you mean .exists?)"),
        ("local_resource('a')", "both were empty"),
        ("local_resource('a/b', 'x')", "invalid name \"a/b\""),
        ("local_resource('a', 1)", "for parameter cmd: got int, want a string or a list of strings"),
        ("local_resource('a', 'x', env={'PORT': 1})", "for parameter env: value of \"PORT\": got int, want string"),
        ("local_resource('a', 'x', labels='two words')", "Invalid label \"two words\""),
        ("local_resource('a', 'x', ignore='[')", "invalid ignore pattern"),
        ("local_resource('a', serve_cmd='x', dir='d')", "Did you mean 'serve_dir'?"),
        ("k8s_resource('a', port_forwards='80:http')", "port value \"http\" is not in the valid range"),
        ("k8s_yaml(blob(''))", "Empty YAML passed to k8s_yaml"),
        ("k8s_yaml('kind: Pod\\n')", "wrap YAML itself in blob()"),
        ("docker_build('UPPER', '.')", "for parameter ref: invalid reference format"),
        ("update_settings(max_parallel_updates=0)", "must be >= 1"),
        ("x = []\nx.append(x)\nencode_yaml(x)", "contains itself"),
    ] {
        load(tiltfile).fails_with(error);
    }
}

#[test]
fn an_endless_load_stops_when_interrupted() {
    let folder = Folder::new();
    let (interrupt, started) = (folder.request.interrupt.clone(), folder.request.cwd.join("started"));
    std::thread::spawn(move || {
        while !started.exists() {
            std::thread::yield_now();
        }
        interrupt.store(true, Ordering::Relaxed);
    });
    folder.load("local('touch started')\nwhile True: pass").fails_with("interrupted");
}

#[test]
fn no_arguments_make_a_builtin_panic() {
    let values = [
        "None",
        "''",
        "'a'",
        "'é:/%'",
        "'1:2:3:4'",
        "'>= ||'",
        "0",
        "-1",
        "1 << 70",
        "True",
        "[]",
        "['a', 1]",
        "('a',)",
        "{}",
        "{'a': 'b'}",
        "[{'a': None}]",
        "blob('a: [')",
        "blob('{\"kind\": \"Pod\", \"apiVersion\": \"v1\", \"spec\": 1}')",
        "len",
        "lambda x: x",
        "os.environ",
        "range(1 << 40)",
    ];
    // `local` would run the values as commands.
    let functions: Vec<_> = careen_tiltfile::builtin_names().filter(|name| *name != "local").collect();
    let (mut folder, mut random, mut loaded) = (Folder::new(), fastrand::Rng::with_seed(3), 0);
    folder.request.env.insert("PATH".into(), folder.root.clone());
    folder.file("Dockerfile", "FROM a");
    for _ in 0..4000 {
        let args: Vec<_> = (0..random.usize(..6)).map(|_| values[random.usize(..values.len())]).collect();
        let call = format!("{}({})", functions[random.usize(..functions.len())], args.join(", "));
        loaded += usize::from(folder.load(&call).outcome.result.is_ok());
    }
    assert!(loaded > 400, "only {loaded} calls got past their checks");
}
