use crate::folder::Folder;

const GIT: &str = "git -C origin -c user.name=n -c user.email=n@example.com";
const GREET: &str = "load('ext://greet', 'word')\nprint(word)";

/// A project for which the default repository is its own folder `origin`.
fn with_origin() -> Folder {
    let mut folder = Folder::new();
    let rewrite = format!("[url \"{}/origin\"]\ninsteadOf = https://github.com/tilt-dev/tilt-extensions", folder.root);
    folder.request.env.insert("GIT_ALLOW_PROTOCOL".into(), "file".into());
    folder.file(".gitconfig", rewrite).file("origin/greet/Tiltfile", "word = 'one'");
    folder.load(&format!("local('{GIT} init && {GIT} add . && {GIT} commit -m one && {GIT} tag v1')")).project();
    folder
}

#[test]
fn a_repository_is_fetched_once_a_run_and_serves_offline() {
    let mut folder = with_origin();
    let loaded = folder.load(GREET);
    assert_eq!(loaded.printed(), "one");
    assert!(
        loaded
            .watched()
            .contains(&"data/tilt-dev/tilt_modules/github.com/tilt-dev/tilt-extensions/greet/Tiltfile".into())
    );

    folder.file("origin/greet/Tiltfile", "word = 'two'").load(&format!("local('{GIT} commit -am two')")).project();
    assert_eq!(folder.load(GREET).printed(), "one");
    folder.request.cache = Default::default();
    assert_eq!(folder.load(GREET).printed(), "two");

    let pinned = format!(
        "v1alpha1.extension_repo('default', url='https://github.com/tilt-dev/tilt-extensions', ref='v1')\n{GREET}"
    );
    assert_eq!(folder.load(&pinned).printed(), "one");
    folder.load("local('rm -rf origin')").project();
    assert!(folder.load(GREET).printed().ends_with("\ntwo"));
    assert_eq!(folder.load(&pinned).printed(), "one");
}

#[test]
fn a_missing_extension_or_repository_is_named() {
    let folder = with_origin();
    folder.load("load('ext://gret', 'word')").fails_with("(did you mean greet?)");
    folder.load("load('ext://../../x', 'word')").fails_with("invalid repo path");
    folder
        .load("local('rm -rf origin data')\nload('ext://greet', 'word')")
        .fails_with("extension repo default: git clone failed");
}

#[test]
fn a_folder_serves_as_a_repository() {
    let folder = Folder::new();
    folder.file("repo/a/b/Tiltfile", "word = 'local'");
    let repo = "v1alpha1.extension_repo('mine', url='file://' + os.path.abspath('repo'), load_host='team')";
    let by_name = "v1alpha1.extension('greet', repo_name='mine', repo_path='a/b')";
    assert_eq!(folder.load(&format!("{repo}\n{by_name}\n{GREET}\n{by_name}")).printed(), "local");
    assert_eq!(folder.load(&format!("{repo}\nload('ext://team/a/b', 'word')\nprint(word)")).printed(), "local");
}

#[test]
fn an_extension_that_is_never_loaded_runs_with_its_own_arguments() {
    let loaded = Folder::new()
        .file("repo/tool/Tiltfile", "config.define_string('name')\nlocal_resource(config.parse()['name'], 'x')")
        .load(
            "v1alpha1.extension_repo('mine', url='file://' + os.path.abspath('repo'))\n\
             v1alpha1.extension('tool', repo_name='mine', repo_path='tool', args=['--name=extra'])\nlocal_resource('own', 'x')",
        );
    assert_eq!(loaded.names(), ["own", "extra"]);
    assert_eq!(loaded.spec("Cmd/extra:update")["dir"], "~/repo/tool");
}
