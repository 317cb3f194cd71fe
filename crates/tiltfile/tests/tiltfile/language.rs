use crate::folder::{Folder, load};

#[test]
fn paths_start_from_the_file_whose_top_level_runs() {
    let loaded = Folder::new()
        .file("lib/Tiltfile", "print(os.getcwd(), __name__)\ndef where(): return os.path.abspath('x'), __file__\n_hidden = 1")
        .load("load('lib/Tiltfile', 'where')\ninclude('./lib/Tiltfile')\nprint(where(), __name__, load_dynamic('lib/Tiltfile')['_hidden'])");
    assert_eq!(loaded.printed(), "~/lib Tiltfile\n(\"~/x\", \"~/lib/Tiltfile\") __main__ 1");
    Folder::new().file("a", "include('Tiltfile')").load("include('a')").fails_with("Circular load: ~/Tiltfile");
}

#[test]
fn exit_ends_the_load_from_any_depth_and_keeps_what_was_declared() {
    let loaded = Folder::new().file("a", "exit('bye')").load("local_resource('r', 'x')\nload('a', 'b')\nfail('no')");
    assert_eq!((loaded.names(), loaded.printed()), (vec!["r"], "bye"));
}

#[test]
fn the_environment_is_a_live_mapping_that_children_see() {
    let loaded = load(
        "os.environ['A'] = '1'\nos.putenv('B', blob('2'))\nos.environ.update(C='3')\nos.environ.pop('HOME')\n\
         print(dict(**os.environ)['A'], 'B' in os.environ, os.environ.get('C'), os.getenv('HOME', 'gone'))\n\
         print(local('printf $A$B$C$HOME', quiet=True, echo_off=True))",
    );
    assert_eq!(loaded.printed(), "1 True 3 gone\n123");
    assert_eq!(
        format!("{:?}", loaded.outcome.env),
        r#"{"A": Some("1"), "B": Some("2"), "C": Some("3"), "HOME": None}"#
    );
}

#[test]
fn small_builtins_give_what_tiltfiles_expect() {
    for (expression, expected) in [
        ("os.path.join('a', '/b', '../c/'), os.path.join()", r#"("a/c", "")"#),
        ("[os.path.dirname(p) for p in ['a', '/a', 'a/b/']]", r#"[".", "/", "a/b"]"#),
        ("[os.path.basename(p) for p in ['', '/', 'a/b/']]", r#"[".", "/", "b"]"#),
        ("os.path.relpath('/a/b', '/a/c/d'), os.path.relpath(os.getcwd())", r#"("../../b", ".")"#),
        ("shlex.quote('a=b'), shlex.quote(''), shlex.quote(\"it's\")", r#"("a=b", "''", "'it'\"'\"'s'")"#),
        ("encode_json({'b': (1.0, None), 'a': '<'})", "{\n  \"a\": \"\\u003c\",\n  \"b\": [\n    1,\n    null\n  ]\n}"),
        ("decode_json(blob('[1, 1.5, {\"a\": true}]'))", r#"[1, 1.5, {"a": True}]"#),
        (
            "decode_yaml('mode: 0644\\nx: &x [yes]\\nz: *x'), decode_yaml('')",
            r#"({"mode": 420, "x": [True], "z": [True]}, None)"#,
        ),
        ("decode_yaml_stream(encode_yaml_stream([{'a': 'on'}, [1]]))", r#"[{"a": "on"}, [1]]"#),
        ("read_json('none', None), read_yaml('none', 1), str(read_file('none', 'd'))", r#"(None, 1, "d")"#),
        ("listdir('.'), listdir('none')", r#"(["~/Tiltfile"], [])"#),
        ("type(blob('')), bool(blob('')), k8s_context(), k8s_namespace()", r#"("blob", False, "", "default")"#),
        ("{TRIGGER_MODE_AUTO: 1, TRIGGER_MODE_MANUAL: 2}[TRIGGER_MODE_MANUAL]", "2"),
        ("struct(a=1).a, link('x').url, tcp_socket_action(1).port", r#"(1, "http://x", 1)"#),
    ] {
        assert_eq!(load(&format!("print(({expression}))")).printed(), expected, "{expression}");
    }
}

#[test]
fn a_version_constraint_is_checked_against_the_tilt_that_is_implemented() {
    for constraint in [">=0.22.2", ">= 0.30.0 <1.0.0", "<0.1.0 || 0.37.x", "!=0.1.0", ">0.37.6-dev"] {
        load(&format!("version_settings(constraint='{constraint}')")).project();
    }
    for constraint in [">=1.0.0", "<0.37.6", ">0.37.x"] {
        load(&format!("version_settings(constraint='{constraint}')")).fails_with("doesn't match");
    }
    load("version_settings(constraint='~0.30')").fails_with("is not a version constraint");
}

#[test]
fn a_failed_load_still_names_the_files_that_could_fix_it() {
    let loaded = load("watch_file('dir')\nread_file('missing')");
    loaded.fails_with("~/Tiltfile:2:10: in <toplevel>");
    assert_eq!(loaded.watched(), [".tiltignore", "Tiltfile", "dir", "missing"]);
    let loaded = Folder::new().reload();
    loaded.fails_with("No Tiltfile found at '~/Tiltfile'");
    assert_eq!(loaded.watched(), ["Tiltfile"]);
}
