use careen_formats::node_log::NodeLog;
use proptest::prelude::*;

const FILE: &str = "2024-01-02T03:04:04.999Z stdout F too early
2024-01-02T03:04:05Z stdout P one \n\
2024-01-02T03:04:06.5Z stdout P:more and \n\
2024-01-02T03:04:07.5Z stdout F the same
no entry
2024-01-02T04:04:08.12+01:00 stderr F \n\
2024-01-02T03:04:09.123456789+00:00 stdout F  F P\r
";

const SERVED: &str = "2024-01-02T03:04:05.000000000Z one and the same
2024-01-02T04:04:08.120000000+01:00 \n\
2024-01-02T03:04:09.123456789Z  F P\r
";

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_file_reads_as_the_cluster_serves_it_however_it_is_cut(size in 1..FILE.len()) {
        let (mut log, mut out) = (NodeLog::new("2024-01-02T03:04:05.5Z".parse().ok()), Vec::new());
        FILE.as_bytes().chunks(size).for_each(|chunk| log.feed(chunk, &mut out));
        prop_assert_eq!(String::from_utf8(out).unwrap(), SERVED);
    }

    #[test]
    fn damage_to_one_entry_spares_the_next(damage in "[-0-9TZ:. PF\u{e9}]{0,30}", at in 0..40usize) {
        let mut file = "2024-01-02T03:04:05.25Z stdout F a line that is long enough\n2024-01-02T03:04:06Z stdout F next\n".to_owned();
        file.insert_str(at, &damage);
        let mut out = Vec::new();
        NodeLog::default().feed(file.as_bytes(), &mut out);
        prop_assert!(out.ends_with(b"next\n"));
    }
}
