use careen_formats::dockerfile;
use careen_formats::image::{Reference, Selector};
use proptest::prelude::*;

fn image(text: &str) -> Reference {
    text.parse().unwrap()
}

#[test]
fn references_are_normalised() {
    assert_eq!(image("busybox:1").canonical(), "docker.io/library/busybox:1");
    assert_eq!(image("index.docker.io/library/busybox").to_string(), "busybox");
    assert_eq!(image("localhost:5000/a/b").domain(), "localhost:5000");
    assert_eq!(image("[::1]:5000/a:b").tag(), Some("b"));
    for bad in ["", "App", "a//b", "a:", "a:-x", "a b", "a@sha256:12", "a___b", "http://a/b"] {
        assert!(Reference::parse(bad).is_err(), "{bad}");
    }
}

#[test]
fn a_tagged_selector_matches_only_its_tag() {
    assert!(Selector::new(image("app")).matches_text("docker.io/library/app:v2"));
    assert!(!Selector::new(image("app:v1")).matches_text("app:v2"));
}

#[test]
fn a_registry_flattens_names_that_are_not_in_it() {
    let moved = |name, single| image(name).in_registry("localhost:5000", single).unwrap().to_string();
    assert_eq!(moved("gcr.io/team/app:v1", None), "localhost:5000/gcr.io_team_app");
    assert_eq!(moved("localhost:5000/team/app", None), "localhost:5000/team/app");
    assert_eq!(moved("app", Some("all")), "localhost:5000/all");
}

const DOCKERFILE: &str = "\u{feff}ARG TAG=1\r\nARG BASE=\"base:${TAG:-0}\"\r\nFROM $BASE AS Build\r\nFROM scratch\r\n\
    COPY --from=build /a /a\r\nCOPY --from=0 /a /a\r\nCOPY --from=tools /b /b\r\n\
    RUN --mount=type=bind,from=base,target=/c <<END\r\nFROM nothing\r\nEND\r\n";

#[test]
fn base_images_leave_out_stages() {
    let found = dockerfile::base_images(DOCKERFILE, &["TAG=2".into()]);
    assert_eq!(found, [image("base:2"), image("tools"), image("base")]);
}

#[test]
fn an_empty_entrypoint_and_an_arg_within_a_stage_are_read() {
    let text = "FROM a\nENTRYPOINT []\nARG NEXT\nARG LAST=c\nFROM $NEXT\nFROM $LAST\n";
    assert_eq!(dockerfile::base_images(text, &["NEXT=b".into()]), ["a", "b", "c"].map(image));
}

#[test]
fn injection_changes_only_the_image() {
    let inject = |name| dockerfile::inject(DOCKERFILE, &[], &Selector::new(image(name)), &image("new:1"));
    assert_eq!(inject("base").unwrap(), DOCKERFILE[3..].replace("$BASE", "new:1").replace("from=base", "from=new:1"));
    assert_eq!(inject("build"), None);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_reference_reads_back_from_both_forms(text in "(docker.io/|library/|localhost/)?[ab.:/_A1-]{1,9}") {
        if let Ok(parsed) = Reference::parse(&text) {
            prop_assert_eq!(&image(&parsed.to_string()), &parsed);
            prop_assert_eq!(&image(&parsed.canonical()), &parsed);
        }
    }

    #[test]
    fn an_injected_image_is_found_again(word in "[a$é{}:+\"-]{1,12}") {
        let text = format!("ARG a=b\nFROM {word}\n");
        for old in dockerfile::base_images(&text, &[]) {
            let injected = dockerfile::inject(&text, &[], &Selector::new(old), &image("new")).unwrap();
            prop_assert_eq!(dockerfile::base_images(&injected, &[]), [image("new")]);
        }
    }
}

#[test]
fn here_documents_and_continuations_hide_no_image_and_show_none() {
    for middle in [
        "RUN cat <<EOF > /a\nFROM hidden\nEOF",
        "RUN cat > /a <<-'ONE' && cat << TWO\n\tFROM hidden\n\tONE\nFROM hidden \\\nTWO",
        "RUN echo $((1 << 2)) \\\n# a comment\n\n  FROM hidden",
        "ENTRYPOINT \\\n[]",
        "NOT AN INSTRUCTION",
    ] {
        for line_end in ["\n", "\r\n"] {
            let text = format!("FROM a\n{middle}\nADD https://example.test/f /f\nCOPY --from=b\\\nc /x /y")
                .replace('\n', line_end);
            assert_eq!(dockerfile::base_images(&text, &[]), ["a", "bc"].map(image), "{text}");
            let injected = dockerfile::inject(&text, &[], &Selector::new(image("bc")), &image("new")).unwrap();
            assert!(injected.ends_with("COPY --from=new /x /y") && dockerfile::fetches(&text), "{injected}");
        }
    }
    assert_eq!(dockerfile::base_images("# escape=`\nFROM `\n a\nWORKDIR c:\\\nFROM b", &[]), ["a", "b"].map(image));
    assert!(
        !dockerfile::fetches("FROM a\nADD --chown=$USER f $HOME") && dockerfile::fetches("ADD [\"git@h:r\",\"/\"]")
    );
}
